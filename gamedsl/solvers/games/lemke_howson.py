"""One equilibrium of a bimatrix game by the method of Lemke and Howson (1964).

Path lengths vary hugely with the label that is dropped, so each label gets a cap on its pivots, which then grows
(Codenotti, De Rossi and Pagan 2008). Label i < m is row i, and label m + j is column j.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np

from gamedsl.effort import Effort
from gamedsl.forms.rational import fractions
from gamedsl.forms.strategic import MatrixGame, Profile
from gamedsl.kernels import Kernel
from gamedsl.solvers.games.pivoting import leaving_row, pivot, pivots_per_slice, tie_of

FIRST_CAP = 12
FOUND, LOST = -1, -2


@Kernel
def _walk(
    tables: tuple[np.ndarray, ...],
    basics: tuple[np.ndarray, ...],
    places: np.ndarray,
    dropped: int,
    state: np.ndarray,
    pivots: int,
    tie: Any,
) -> None:
    """Follows the path for some pivots. `state` is the label to enter next, or how the path ended, and the side."""
    height = len(basics[1])
    for _ in range(pivots):
        entering, side = state[0], state[1]
        place = places[side]
        column = -1 - place[entering]
        row = leaving_row(tables[side], column, place[:height] if side else place[height:], tie)
        if row < 0:
            state[0] = LOST
            return
        state[0], state[1] = pivot(tables[side], row, column, basics[side], place, entering), 1 - side
        if state[0] == dropped:
            state[0] = FOUND
            return


def polytope(payoffs: np.ndarray) -> np.ndarray:
    """The tableau of `payoffs @ weights <= 1`, with the payoffs scaled to [1, 2]."""
    low, high = payoffs.min(), payoffs.max()
    table = np.ones((len(payoffs), payoffs.shape[1] + 1), payoffs.dtype)
    table[:, :-1] += (payoffs - low) / (high - low or 1)
    return table


def lemke_howson(game: MatrixGame, effort: Effort, rounds: int | None = None) -> Iterator[Profile]:
    """The end of each path that is walked to its end. In floats a caller checks it, and asks for the next."""
    payoffs = fractions(game.payoffs) if game.exact else game.payoffs
    height, width = payoffs.shape[1:]
    starts = (polytope(payoffs[1].T), polytope(payoffs[0]))
    tables = (starts[0].copy(), starts[1].copy())
    first_places = np.array([np.r_[-1 : -1 - height : -1, :width], np.r_[:height, -1 : -1 - width : -1]])
    open_labels = list(range(height + width))
    for round_ in count() if rounds is None else range(rounds):
        cap = FIRST_CAP * 4**round_
        effort.progress(f"paths of up to {cap:,} pivots")
        # Long paths are about equally long, so fewer of them are tried.
        for dropped in open_labels[: max(4, (height + width) // 4**round_)]:
            tables[0][...], tables[1][...] = starts
            basics, places = (np.arange(height, height + width), np.arange(height)), first_places.copy()
            state, left = np.array([dropped, dropped >= height]), cap
            while state[0] >= 0 and left:
                pivots = min(left, pivots_per_slice(tables[0]))
                walk = _walk.plain if game.exact else _walk.sized(pivots * tables[0].size)
                walk(tables, basics, places, dropped, state, pivots, tie_of(payoffs))
                left -= pivots
                if state[0] >= 0 and effort.expired():
                    return
            open_labels.remove(dropped)
            if state[0] >= 0:
                open_labels.append(dropped)
            elif state[0] == FOUND:
                own = (places[0, :height], places[1, height:])
                yield tuple(_strategy(table, place) for table, place in zip(tables, own))
        if not open_labels:
            return


def _strategy(table: np.ndarray, place: np.ndarray) -> np.ndarray:
    weights = np.where(place >= 0, table[place.clip(0), -1], 0)
    weights[weights <= tie_of(table) / 100] = 0
    return weights / (weights.sum() or np.nan)
