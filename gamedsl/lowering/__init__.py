"""The IR to the forms that solvers take."""
