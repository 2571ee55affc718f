"""Repeated games: tournaments, stability, the folk theorem and populations of strategies."""
