"""Queries on beliefs and teams."""
