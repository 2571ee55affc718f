"""What players gain by disobeying a lottery over the cells of a normal form, as linear functions of that lottery."""

import numpy as np


def deviation_gains(payoffs: np.ndarray, lottery: np.ndarray, player: int, coarse: bool) -> np.ndarray:
    """What the player gains by (the action advised, the action taken). If `coarse` it decides before any advice."""
    own, chances = (np.moveaxis(t, player, 0).reshape(t.shape[player], -1) for t in (payoffs[player], lottery))
    earned = chances @ own.T
    gains = earned - earned.diagonal()[:, None]
    return gains.sum(axis=0, keepdims=True) if coarse else gains


def deviation_rows(
    payoffs: np.ndarray, player: int, advised: np.ndarray, taken: np.ndarray, coarse: bool
) -> np.ndarray:
    """For each deviation, its gain in each cell."""
    own = np.moveaxis(payoffs[player], player, 0)
    if coarse:
        rows = own[taken][:, None] - own
    else:
        rows = np.zeros((len(taken), *own.shape), own.dtype)
        rows[np.arange(len(taken)), advised] = own[taken] - own[advised]
    return np.moveaxis(rows, 1, 1 + player).reshape(len(taken), own.size)


def priced_gains(payoffs: np.ndarray, player: int, prices: np.ndarray, coarse: bool) -> np.ndarray:
    """The gain in each cell of all the player's deviations, each weighted by its entry of `prices`."""
    own = np.moveaxis(payoffs[player], player, 0)
    flat = own.reshape(len(own), -1)
    gains = prices @ flat - (prices.sum() if coarse else prices.sum(axis=1, keepdims=True)) * flat
    return np.moveaxis(gains.reshape(own.shape), 0, player)
