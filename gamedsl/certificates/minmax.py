"""The proof of a minmax level: what a punishment holds a player to, and what a strategy of its own secures."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np


def level_bounds(
    payoffs: np.ndarray, player: int, security: np.ndarray, punishment: Sequence[np.ndarray]
) -> tuple[Any, Any]:
    """`payoffs` are the player's own, with an axis for each player."""
    table = np.moveaxis(payoffs, player, 0)
    return (security @ table.reshape(len(table), -1)).min(), reduce(np.matmul, reversed(punishment), table).max()
