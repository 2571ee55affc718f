"""Sets of mean payoffs in a repeated game: feasible and individually rational, and subgame perfect."""

from dataclasses import dataclass

import numpy as np

from gamedsl.effort import Effort

FLAT = 1e-12  # of the payoffs' range
SETTLED = 1e-12
DIRECTIONS = np.array([np.cos(np.arange(64) * np.pi / 32), np.sin(np.arange(64) * np.pi / 32)])


def polygon(points: np.ndarray) -> np.ndarray:
    """The corners of the hull of points in the unit square, anticlockwise. A segment has two, and a point one."""
    order = np.lexsort(np.round(points / FLAT / 8).T[::-1])
    chains = []
    for sweep in (points[order].tolist(), points[order[::-1]].tolist()):
        chain: list[list[float]] = []
        for x, y in sweep:
            while len(chain) > 1:
                (ax, ay), (bx, by) = chain[-2:]
                if (bx - ax) * (y - ay) - (by - ay) * (x - ax) > FLAT * (abs(x - ax) + abs(y - ay)):
                    break
                chain.pop()
            chain.append([x, y])
        chains += chain[:-1]
    corners = np.array(chains).reshape(-1, 2)
    apart = np.abs(corners - np.roll(corners, 1, axis=0)).sum(axis=1) > 100 * FLAT
    return corners[apart] if apart.any() else points[:1]


def hull(points: np.ndarray) -> np.ndarray:
    """The extreme points, in any dimension, of a set that may be flat."""
    if len(points) < 2:
        return points
    if points.shape[1] == 2:
        return polygon(points)
    _, extents, axes = np.linalg.svd(points - points[0], full_matrices=False)
    inside = (points - points[0]) @ axes[extents > 1e3 * FLAT].T
    if inside.shape[1] < 2:
        return points[np.unique([inside.sum(axis=1).argmin(), inside.sum(axis=1).argmax()])]
    from scipy.spatial import ConvexHull

    return points[ConvexHull(inside, qhull_options="Q12 C-1e-11").vertices]


def above(corners: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The corners of the part of a convex set in which each player gets at least its level."""
    for player, level in enumerate(levels):
        slack = corners[:, player] - level
        high, low = corners[slack > 1e3 * FLAT, None], corners[slack < -1e3 * FLAT]
        share = (high[..., player] - level) / (high[..., player] - low[:, player])
        crossings = (high + share[..., None] * (low - high)).reshape(-1, len(levels))
        corners = hull(np.concatenate([corners[slack >= -1e3 * FLAT], crossings]))
    return corners


@dataclass(frozen=True, eq=False)
class Scale:
    """Takes each player's payoffs to 0..1 and back, so that no tolerance depends on their units."""

    least: np.ndarray
    span: np.ndarray

    @classmethod
    def of(cls, payoffs: np.ndarray) -> "Scale":
        flat = payoffs.reshape(len(payoffs), -1)
        return cls(flat.min(axis=1), np.where(np.ptp(flat, axis=1) > 0, np.ptp(flat, axis=1), 1.0))

    def unit(self, points: np.ndarray) -> np.ndarray:
        return (points - self.least) / self.span

    def real(self, points: np.ndarray) -> np.ndarray:
        return points * self.span + self.least


def rational_region(payoffs: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The corners of the feasible payoffs that give each player at least its level."""
    scale = Scale.of(payoffs)
    return scale.real(above(hull(scale.unit(payoffs.reshape(len(payoffs), -1).T)), scale.unit(levels)))


def best_replies(table: np.ndarray) -> np.ndarray:
    """In a table of (rows, columns, players): what each would get by its best reply to the other's action."""
    return np.stack(np.broadcast_arrays(table[:, :, 0].max(axis=0)[None], table[:, :, 1].max(axis=1)[:, None]), -1)


def perfect_region(payoffs: np.ndarray, discount: float, effort: Effort) -> tuple[np.ndarray, bool]:
    """The subgame-perfect payoffs of two players who use pure actions and a public coin, and whether they settled.

    Abreu and Sannikov (2014): an extreme payoff either repeats one joint action, or promises a continuation at which
    someone is just indifferent to deviating. Each round's set holds the true one. The corners run anticlockwise.
    """
    scale = Scale.of(payoffs)
    table = scale.unit(np.moveaxis(payoffs, 0, -1))
    replies = best_replies(table)
    stage, temptation = table.reshape(-1, 2), (replies - table).reshape(-1, 2)
    if discount == 0:
        return scale.real(hull(stage[~temptation.any(axis=1)])), True
    corners, threat = hull(stage), replies.reshape(-1, 2).min(axis=0)
    while len(corners) and not effort.expired():
        threat = np.maximum(threat, corners.min(axis=0))
        floors = threat + temptation * ((1 - discount) / discount)
        repeated = (stage >= floors - FLAT).all(axis=1)
        actions, promises = _binding(corners, floors[~repeated])
        mixed = (1 - discount) * stage[~repeated][actions] + discount * promises
        earlier, corners = corners, hull(_outermost(np.concatenate([stage[repeated], mixed])))
        facing = np.hstack([DIRECTIONS, _outward(corners).T])
        if len(corners) and np.abs((corners @ facing).max(axis=0) - (earlier @ facing).max(axis=0)).max() < SETTLED:
            return scale.real(corners), True
    return scale.real(corners), not len(corners)


def _binding(corners: np.ndarray, floors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ends of the stretches of a polygon on which one player is at its floor and the other at or above its own."""
    actions, points, following = [], [], np.roll(corners, -1, axis=0)
    for player, other in ((0, 1), (1, 0)):
        here, there = corners[:, player] - floors[:, [player]], following[:, player] - floors[:, [player]]
        on_line = np.abs(here) <= FLAT
        met = on_line | (here * there < 0)
        share = np.divide(here, here - there, out=np.zeros(here.shape), where=met & ~on_line)
        heights = corners[:, other] + share * (following[:, other] - corners[:, other])
        top = np.where(met, heights, -np.inf).max(axis=1)
        bottom = np.maximum(np.where(met, heights, np.inf).min(axis=1), floors[:, other])
        kept = np.flatnonzero(top >= floors[:, other] - FLAT)
        for end in (top, bottom):
            actions.append(kept)
            points.append(np.roll(np.column_stack([floors[kept, player], end[kept]]), player, axis=1))
    return np.concatenate(actions), np.concatenate(points)


def _outward(corners: np.ndarray) -> np.ndarray:
    """A normal of each edge, as long as the edge."""
    return (np.roll(corners, -1, axis=0) - corners)[:, ::-1] * (1, -1)


def _outermost(points: np.ndarray) -> np.ndarray:
    """Of many points, those not well inside the polygon of the farthest in each direction."""
    if len(points) < 200:
        return points
    rim = polygon(points[np.unique((points @ DIRECTIONS).argmax(axis=0))])
    outward = _outward(rim)
    return points[(points @ outward.T - (rim * outward).sum(axis=1)).max(axis=1) >= -FLAT]
