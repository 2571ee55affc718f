"""Agents who model each other, and teams."""
