"""The argument of every method that is one linear or mixed-integer program."""

from gamedsl.registry.rows import Argument

SOLVER = Argument("solver", 'the name of a solver that Pyomo knows, such as "gurobi" or "cbc", in place of HiGHS')
