"""Pivots on a condensed tableau, in floats or in rationals, with the lexicographic rule against cycling.

Row i says that the variable `basic[i]` is `table[i, -1] - table[i, :-1] @ nonbasic`. `place[v]` is the row of a basic
variable, and -1 - its column for the others.
"""

from typing import Any

import numpy as np

from gamedsl.kernels import inner

TIE = 1e-11  # for tableaus whose entries start near 1
SLICE = 5e8  # entries updated between two looks at the clock
EXACT_SLICE = 5e4


def tie_of(array: np.ndarray) -> float:
    return 0 if array.dtype == object else TIE


def pivots_per_slice(table: np.ndarray) -> int:
    return 1 + int((EXACT_SLICE if table.dtype == object else SLICE) / (table.size + 500))


@inner
def pivot(table: np.ndarray, row: int, column: int, basic: np.ndarray, place: np.ndarray, entering: int) -> int:
    """Makes `entering`, the variable of `column`, basic in `row`, and returns the variable that leaves."""
    source = table[row]
    scale = 1 / source[column]
    source[column] = 1
    for j in range(len(source)):
        source[j] *= scale
    for i in range(len(table)):
        factor = table[i, column]
        if i != row and factor != 0:
            target = table[i]
            target[column] = 0
            for j in range(len(source)):
                target[j] -= factor * source[j]
    leaving = basic[row]
    basic[row], place[entering], place[leaving] = entering, row, -1 - column
    return leaving


@inner
def leaving_row(table: np.ndarray, column: int, slack_places: np.ndarray, tie: Any) -> int:
    """The row that first reaches 0 as the column's variable rises, or -1. The slacks made up the first basis."""
    best, last = -1, table.shape[1] - 1
    for row in range(len(slack_places)):
        if table[row, column] <= 100 * tie:
            continue
        if best < 0:
            best = row
            continue
        ahead = table[row, last] / table[row, column] - table[best, last] / table[best, column]
        slack = 0
        while -tie <= ahead <= tie and slack < len(slack_places):
            spot = slack_places[slack]
            if spot < 0:
                ahead = table[row, -1 - spot] / table[row, column] - table[best, -1 - spot] / table[best, column]
            elif spot == row:
                ahead = 1
            elif spot == best:
                ahead = -1
            slack += 1
        if ahead < 0:
            best = row
    return best
