"""Models with their unknowns left free."""
