"""Runners of `simulate`, `track` and `learn`, and of `plan` against others or online."""
