"""Pure equilibria of a normal form, by one pass over its cells."""

import numpy as np

from gamedsl.forms.strategic import ROUNDING, MatrixGame, Profile


def pure_cells(payoffs: np.ndarray, rounded: bool = False) -> np.ndarray:
    """The flat numbers of the cells in which all play best replies. If `rounded`, a last digit or two may differ."""
    stable = True
    for player, own in enumerate(payoffs):
        best = own.max(axis=player, keepdims=True)
        stable = stable & (own >= (best - ROUNDING * abs(best) if rounded else best))
    return np.flatnonzero(stable)


def pure_profile(game: MatrixGame, cell: int) -> Profile:
    actions = np.unravel_index(cell, game.payoffs.shape[1:])
    return tuple(space.pure(np.asarray(action)) for space, action in zip(game.spaces, actions))
