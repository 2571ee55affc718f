"""`stackelberg`, `roster` and `simulate` of security games."""
