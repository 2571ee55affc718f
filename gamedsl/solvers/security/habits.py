"""Patrols that take no account of the attacker, to compare a plan with."""

from __future__ import annotations

import numpy as np

from gamedsl.effort import Effort
from gamedsl.forms.security import SecurityGame

ROUNDS = 60


def in_proportion(game: SecurityGame, shares: np.ndarray, effort: Effort) -> np.ndarray:
    """The mean features of a lottery whose cover follows the shares as nearly as the deployments allow.

    It maximises the sum of `share * log(cover)`, which for a budget gives cover in proportion, capped at 1.
    """
    if isinstance(game.deployments, int):
        ordered = np.sort(shares[shares > 0])[::-1]
        if game.deployments >= len(ordered):
            return (shares > 0) * 1.0
        tails = np.cumsum(ordered[::-1])[::-1][: game.deployments]
        return np.minimum(1, shares * (np.arange(game.deployments, 0, -1) / tails).max(initial=0))
    from gamedsl.solvers.security.start import open_pool

    pool = open_pool(game, effort)
    assert pool is not None
    total, count, weights = np.zeros(game.features), 0, np.zeros(game.features)
    while count < ROUNDS and not effort.expired():
        weights[: game.size] = shares / (total[: game.size] + 0.5)
        found = pool.pricer.propose(weights, effort)
        found = found if len(found.features) else pool.pricer.prove(weights, -np.inf, 0.01 * weights.max(), effort)
        if not len(found.features):
            break
        total, count = total + found.features[(found.features @ weights).argmax()], count + 1
    return total / count if count else pool.features[0]
