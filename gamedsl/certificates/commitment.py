"""The bound on what a leader can get by commitment, from prices on the follower's incentives."""

from typing import Any

import numpy as np


def commitment_bound(payoffs: np.ndarray, prices: np.ndarray, totals: np.ndarray, rows: np.ndarray) -> Any:
    """Reply j is bounded with the mixture `prices[rows[j]]` of the other replies, scaled by `totals[j]`.

    Wherever j is a best reply it pays the follower no less than that mixture, so adding the difference to the leader's
    payoff cannot lower it. The best of the leader's pure strategies then bounds all its lotteries.
    """
    leader, follower = payoffs
    mixtures = np.maximum(prices, 0)
    rivals = follower @ (mixtures / mixtures.sum(axis=1, keepdims=True)).T
    return (leader + np.maximum(totals, 0) * (follower - rivals[:, rows])).max()
