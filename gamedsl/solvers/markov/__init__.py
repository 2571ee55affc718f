"""Solvers of MDPs and of zero-sum stochastic games."""
