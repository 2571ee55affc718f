"""Runners that plan in Markov models."""
