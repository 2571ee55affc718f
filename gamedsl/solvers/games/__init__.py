"""Solvers for matrix games and trees."""
