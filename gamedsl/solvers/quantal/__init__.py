"""Logit equilibria of many games at once by Newton's method, with their derivatives."""
