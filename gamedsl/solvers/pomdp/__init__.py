"""Solvers of POMDPs with one player."""
