"""The record of an iterated elimination of dominated actions."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Removal:
    round: int
    player: int
    action: int
    by: dict[int, object]  # the chance of each action in the strategy that dominates it


@dataclass(frozen=True, eq=False)
class Elimination:
    """`beliefs[player, action]` is a lottery over the others' survivors against which that survivor is a best reply."""

    removals: list[Removal]
    survivors: list[np.ndarray]
    beliefs: dict[tuple[int, int], np.ndarray]
    finished: bool


def facing(payoffs: np.ndarray, player: int, alive: list[np.ndarray]) -> np.ndarray:
    """The player's payoffs by its own living action and the others' living profile."""
    table = np.moveaxis(payoffs[player][np.ix_(*alive)], player, 0)
    return table.reshape(len(table), -1)
