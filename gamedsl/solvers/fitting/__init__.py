"""Maximum likelihood for the unknowns of a model, and tree ensembles for its unknown functions."""
