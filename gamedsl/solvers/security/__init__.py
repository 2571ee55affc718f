"""Solvers of Stackelberg security games."""
