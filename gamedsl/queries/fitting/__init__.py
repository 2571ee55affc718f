"""`fit` and `survey`."""
