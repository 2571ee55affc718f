"""A program as an LP or MPS file, for any solver."""

import math
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from highspy import HighsStatus

from gamedsl.diagnostics import ModelError
from gamedsl.linear.highs import Session
from gamedsl.linear.program import Block, Program, components

NAME_WIDTH = 80
TERMS_PER_LINE = 4


def lp_text(program: Program) -> str:
    """The part of the CPLEX format that all solvers read alike. CBC misreads, and GLPK refuses, what HiGHS writes."""
    names = _names("x", program.column_blocks)

    def total(columns: np.ndarray, weights: np.ndarray) -> str:
        terms = [f"{weight:+} {names[column]}" for column, weight in zip(columns.tolist(), weights.tolist())]
        lines = (" ".join(terms[at : at + TERMS_PER_LINE]) for at in range(0, len(terms), TERMS_PER_LINE))
        return "\n   ".join(lines) or f"0 {names[0]}"

    starts, indices, data = program.compressed_rows()
    # A variable that is in no row is declared by its cost, even if that is 0.
    priced = np.flatnonzero((program.costs != 0) | (np.bincount(indices, minlength=len(names)) == 0))
    constant = f" {float(program.offset):+} one" if program.offset else ""
    lines = ["maximize" if program.maximize else "minimize"]
    lines += [f" objective: {total(priced, program.costs[priced])}{constant}", "subject to"]
    bounds = zip(_names("c", program.row_blocks), program.row_lower.tolist(), program.row_upper.tolist())
    for row, (name, low, high) in enumerate(bounds):
        body = total(indices[starts[row] : starts[row + 1]], data[starts[row] : starts[row + 1]])
        sides = (
            [("=", low)] if low == high else [side for side in ((">=", low), ("<=", high)) if math.isfinite(side[1])]
        )
        lines += [f" {name}{'.upper' * second}: {body} {sign} {bound}" for second, (sign, bound) in enumerate(sides)]
    lines += ["bounds", *[" one = 1"] * bool(constant)]
    for name, low, high in zip(names, program.lower.tolist(), program.upper.tolist()):
        if (low, high) != (0, math.inf):
            lines.append(f" {low} <= {name} <= {high:+}")
    if program.integer.any():
        lines += ["general", *(f" {names[column]}" for column in np.flatnonzero(program.integer).tolist())]
    return "\n".join([*lines, "end\n"])


def mps_text(program: Program) -> str:
    session = Session()
    if not session.send(program):
        raise ModelError("the program has a number that is too large to write", hint="scale the payoffs down")
    for column, name in enumerate(_names("x", program.column_blocks)):
        session.highs.passColName(column, name)
    for row, name in enumerate(_names("c", program.row_blocks)):
        session.highs.passRowName(row, name)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "program.mps")
        failed = session.highs.writeModel(str(path)) == HighsStatus.kError
        text = "" if failed else path.read_text(encoding="ascii")
    if not text.rstrip().endswith("ENDATA"):
        raise ModelError("HiGHS could not write the .mps file", hint="is the disk full?")
    return "* Maximise. For a solver that ignores OBJSENSE, such as CBC, use the LP file.\n" * program.maximize + text


def _names(prefix: str, blocks: Sequence[Block]) -> list[str]:
    """By position. The prefix keeps a name such as `free` or `infoset` from being read as a keyword or a number."""
    positions: dict[str, int] = {}
    for block, members in components(blocks).items():
        for key, position in members.items():
            words = re.findall("[A-Za-z0-9]+", f"{block} {'' if key is None else key}".replace("-", " m"))
            name = "_".join([prefix, *words])[:NAME_WIDTH]
            positions[f"{name}.{position}" if name in positions else name] = position
    return sorted(positions, key=positions.__getitem__)
