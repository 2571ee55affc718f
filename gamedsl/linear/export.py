"""A program as text that needs no gamedsl: an LP or MPS file, or a Pyomo script."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from highspy import HighsStatus

from gamedsl.diagnostics import ModelError
from gamedsl.linear.highs import Session
from gamedsl.linear.program import Block, Program, components

NAME_WIDTH = 80

_HEAD = '''\
"""A program compiled by gamedsl. Run it to solve it, or import `model` to extend it."""

import sys

import pyomo.environ as pyo
from pyomo.core.expr import LinearExpression


def total(*terms):
    """The sum of (coefficient, variable) pairs."""
    coefficients, variables = zip(*terms)
    return LinearExpression(constant=0, linear_coefs=list(coefficients), linear_vars=list(variables))

'''
_TAIL = """
if __name__ == "__main__":
    report = pyo.SolverFactory(sys.argv[1] if len(sys.argv) > 1 else "highs").solve(model)
    pyo.assert_optimal_termination(report)
    print(pyo.value(model.objective))
"""


def solver_file(program: Program, suffix: str) -> str:
    """The text of an `lp` or `mps` file."""
    session = Session()
    if not session.send(program):
        raise ModelError("the program has a number that is too large to write", hint="scale the payoffs down")
    # The prefixes keep a name such as `free` or `infoset` from being read as a keyword or a number.
    for column, name in _file_names("x", program.column_blocks):
        session.highs.passColName(column, name)
    for row, name in _file_names("c", program.row_blocks):
        session.highs.passRowName(row, name)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"program.{suffix}")
        failed = session.highs.writeModel(str(path)) == HighsStatus.kError
        text = "" if failed else path.read_text(encoding="ascii")
    if not text.rstrip().lower().endswith(("end", "endata")):
        raise ModelError(f"HiGHS could not write the .{suffix} file", hint="is the disk full?")
    return text


def pyomo_source(program: Program) -> str:
    """A script that builds the `ConcreteModel`. Users' labels appear in it only as string literals."""
    from gamedsl.linear.pyomo_model import finite, named_components

    column_names, row_names = named_components(program)
    lines = [_HEAD, f"model = pyo.ConcreteModel(name={program.name!r})"]
    references = [""] * program.shape[1]
    for name, members in column_names.items():
        kinds = {}
        for key, column in members.items():
            references[column] = _member(name, key)
            domain = "pyo.Integers" if program.integer[column] else "pyo.Reals"
            kinds[column] = domain, (finite(program.lower[column]), finite(program.upper[column]))
        usual = next(iter(kinds.values()))
        lines += ["", _call(f"model.{name} = pyo.Var", [*_index(members), f"domain={usual[0]}", f"bounds={usual[1]}"])]
        for column, kind in kinds.items():
            differing = [(field, own) for field, own, other in zip(("domain", "bounds"), kind, usual) if own != other]
            lines += [f"{references[column]}.{field} = {own}" for field, own in differing]

    def total(columns: np.ndarray, weights: np.ndarray) -> str:
        terms = [f"({weight!r}, {references[column]})" for column, weight in zip(columns.tolist(), weights.tolist())]
        return _call("total", terms or [f"(0.0, {references[0]})"])

    starts, indices, data = program.compressed_rows()
    for name, members in row_names.items():
        lines += ["", _call(f"model.{name} = pyo.Constraint", _index(members))]
        for key, row in members.items():
            low, high = finite(program.row_lower[row]), finite(program.row_upper[row])
            if (low, high) != (None, None):
                body = total(indices[starts[row] : starts[row + 1]], data[starts[row] : starts[row + 1]])
                lines.append(f"{_member(name, key)} = {_relation(low, body, high)}")
    priced = np.flatnonzero(program.costs)
    objective = total(priced, program.costs[priced]) + (f" + {float(program.offset)!r}" if program.offset else "")
    sense = "pyo.maximize" if program.maximize else "pyo.minimize"
    return "\n".join([*lines, "", f"model.objective = pyo.Objective(sense={sense}, expr={objective})", _TAIL])


def _file_names(prefix: str, blocks: Sequence[Block]) -> Iterator[tuple[int, str]]:
    taken = set()
    for block, members in components(blocks).items():
        for key, position in members.items():
            words = re.findall("[A-Za-z0-9]+", f"{block} {'' if key is None else key}".replace("-", " m"))
            name = "_".join([prefix, *words])[:NAME_WIDTH]
            if name in taken:
                name += f".{position}"
            taken.add(name)
            yield position, name


def _member(name: str, key: Any) -> str:
    return f"model.{name}" if key is None else f"model.{name}[{key!r}]"


def _index(members: dict[Any, int]) -> list[str]:
    if None in members:
        return []
    numbered = list(members) == list(range(len(members)))
    return [f"range({len(members)})" if numbered else repr(list(members))]


def _relation(low: float | None, body: str, high: float | None) -> str:
    if low is None or high is None:
        return f"{body} <= {high}" if low is None else f"{body} >= {low}"
    return f"{body} == {low}" if low == high else f"({low}, {body}, {high})"


def _call(function: str, arguments: list[str]) -> str:
    if sum(map(len, arguments)) < 90:
        return f"{function}({', '.join(arguments)})"
    return f"{function}(\n" + "".join(f"    {argument},\n" for argument in arguments) + ")"
