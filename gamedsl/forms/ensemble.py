"""A learned function as plain arrays, so that using or loading one needs neither scikit-learn nor pickle."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gamedsl.kernels import Kernel


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The mean of decision trees. The nodes of all trees are numbered together, each before its children."""

    roots: np.ndarray
    least_effort: np.ndarray  # a tree votes only where the argument `effort` is at least this
    feature: np.ndarray  # the argument that a node tests; -1 at a leaf
    threshold: np.ndarray  # a value below it goes to the first child
    children: np.ndarray  # (nodes, 2)
    chance: np.ndarray
    arity: int
    effort: int  # -1 if no argument measures the patrols

    def __call__(self, *arguments: Any) -> np.ndarray:
        return self.enclose(arguments, arguments)[0]

    def enclose(self, lows: Sequence[Any], highs: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
        """Bounds on the function over boxes of arguments. They meet where a box holds no jump."""
        if len(lows) != self.arity:
            raise TypeError(f"this function takes {self.arity} arguments, not {len(lows)}")
        corners = np.stack(np.broadcast_arrays(*lows, *highs), dtype=float)
        sides = corners.reshape(2, self.arity, -1)
        if self.effort >= 0:
            sides[:, self.effort] = self.jumps[np.searchsorted(self.jumps, sides[:, self.effort], "right") - 1]
        # A plan asks about each target at many covers in a row, most of them between the same two jumps.
        new = np.ones(sides.shape[2], bool)
        new[1:] = (sides[..., 1:] != sides[..., :-1]).any(axis=(0, 1))
        least, most = self._of_boxes(np.ascontiguousarray(sides[..., new].transpose(2, 0, 1)))
        box = (np.cumsum(new) - 1).reshape(corners.shape[1:])
        return least[box], most[box]

    @cached_property
    def jumps(self) -> np.ndarray:
        """Minus infinity, then each value of the argument `effort` from which a new step holds."""
        return np.union1d(self.threshold[self.feature == self.effort], self.least_effort)

    def _of_boxes(self, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        levels, level = np.unique(self.least_effort, return_inverse=True)
        trees = self.roots, level, self.feature, self.threshold, self.children, self.chance
        sums = _reachable.sized(50 * len(boxes) * len(self.roots))(boxes, len(levels), *trees)
        means = sums.cumsum(axis=1) / np.bincount(level).cumsum()[:, None]
        efforts = boxes[:, :, self.effort].T if self.effort >= 0 else np.full((2, len(boxes)), np.inf)
        first, last = np.searchsorted(levels, efforts, "right") - 1
        met = (first <= np.arange(len(levels))[:, None]) & (np.arange(len(levels))[:, None] <= last)
        return means[0].min(axis=0, where=met, initial=1), means[1].max(axis=0, where=met, initial=0)

    def is_sound(self) -> bool:
        """Whether every path stays inside the arrays and ends, which a damaged file could break."""
        nodes, inner = len(self.feature), np.flatnonzero(self.feature >= 0)
        shapes = self.threshold.shape, self.chance.shape, self.children.shape, self.least_effort.shape
        return bool(
            shapes == ((nodes,), (nodes,), (nodes, 2), self.roots.shape)
            and all(array.dtype.kind == "i" for array in (self.roots, self.feature, self.children))
            and np.isneginf(self.least_effort).any()
            and max(self.feature.max(initial=0), self.effort) < self.arity
            and np.all((self.roots >= 0) & (self.roots < nodes))
            and np.all((self.children[inner] > inner[:, None]) & (self.children[inner] < nodes))
        )


@Kernel
def _reachable(
    boxes: np.ndarray,
    levels: int,
    roots: np.ndarray,
    level: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    children: np.ndarray,
    chance: np.ndarray,
) -> np.ndarray:
    """The least and the most of the leaves that each box reaches, summed over the trees of each level of effort."""
    sums, pending = np.zeros((2, levels, len(boxes))), np.empty(len(feature) + 1, np.int64)
    for tree in range(len(roots)):
        for box in range(len(boxes)):
            least, most, waiting = 1.0, 0.0, 1
            pending[0] = roots[tree]
            while waiting:
                waiting -= 1
                node = pending[waiting]
                while feature[node] >= 0:
                    side = int(boxes[box, 0, feature[node]] >= threshold[node])
                    if side < int(boxes[box, 1, feature[node]] >= threshold[node]):
                        pending[waiting] = children[node, 1]
                        waiting += 1
                    node = children[node, side]
                least, most = min(least, chance[node]), max(most, chance[node])
            sums[0, level[tree], box] += least
            sums[1, level[tree], box] += most
    return sums
