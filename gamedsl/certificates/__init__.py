"""Gaps, residuals and feasibility, from a form and an answer alone."""
