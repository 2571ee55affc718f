"""Queries on repeated games."""
