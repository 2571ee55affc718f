"""`Program`, a sparse LP or MILP with named blocks, and its two back ends."""

from gamedsl.linear.program import Program
from gamedsl.linear.solution import Solution

__all__ = ["Program", "Solution"]
