"""The public functions: pick a method, lower, solve, certify, return a result."""
