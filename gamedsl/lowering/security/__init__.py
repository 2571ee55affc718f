"""From a `security` model to a `SecurityGame`."""
