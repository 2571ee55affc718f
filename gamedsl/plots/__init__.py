"""Pictures of a form and an answer."""
