"""The proof of a best correlated equilibrium: nobody gains by disobeying, and prices bound the objective."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gamedsl.oracles.deviations import deviation_gains, priced_gains


@dataclass(frozen=True, eq=False)
class CorrelatedCheck:
    payoffs: np.ndarray
    regrets: list[Any]  # what each player gains by its best rule for disobeying
    reached: Any  # the objective
    bound: Any  # no correlated equilibrium has a larger one

    @property
    def gap(self) -> Any:
        return sum(self.regrets) + max(self.bound - self.reached, 0)


def check_correlated(
    payoffs: np.ndarray,
    objective: np.ndarray,
    coarse: bool,
    lottery: np.ndarray,
    weights: np.ndarray,
    prices: Sequence[np.ndarray],
) -> CorrelatedCheck:
    """`weights` are a mixture of the objective's rows, and `prices` those of each player's deviations."""
    flat = payoffs.reshape(len(payoffs), -1)
    lottery = np.maximum(lottery, 0) / np.maximum(lottery, 0).sum()
    earned = flat @ lottery.ravel()
    gains = [deviation_gains(payoffs, lottery, player, coarse) for player in range(len(payoffs))]
    penalty = sum(priced_gains(payoffs, player, np.maximum(own, 0), coarse) for player, own in enumerate(prices))
    bound = (weights @ flat - np.ravel(penalty)).max()
    return CorrelatedCheck(
        earned, [own.max(axis=1, initial=0).sum() for own in gains], (objective @ earned).min(), bound
    )
