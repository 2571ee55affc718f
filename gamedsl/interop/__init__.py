"""Models as other libraries' objects."""
