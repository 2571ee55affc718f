"""The queries of games that are played once."""
