"""Queries on repeated games, evolution and search."""
