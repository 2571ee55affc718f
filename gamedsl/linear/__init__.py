"""Sparse linear and integer programs, and the back ends that solve them."""
