"""`evolve` and `optimize`."""
