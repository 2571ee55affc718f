"""Best responses and best deployments."""
