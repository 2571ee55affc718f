"""A player's logit reply in a batch of games, and its derivative.

The reply to `scores` maximises scores·x minus the dilated entropy, Σ_h λ_h Σ_a x_a log(x_a / x_parent(h)), over
realisation plans x. Arrays are (sequences, games), so that every operation runs along the batch.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gamedsl.forms.treeplex import Treeplex
from gamedsl.solvers.quantal.totals import Totals


@dataclass(frozen=True, eq=False)
class Block:
    """Information sets of one depth and one size."""

    infosets: np.ndarray
    actions: tuple[Any, ...]  # picks (..., action, information set, game) out of (..., sequence, game)
    parents: np.ndarray | None  # None at the top, where they are all the empty sequence
    distinct: np.ndarray  # the parents, each once
    to_parents: Totals

    def add_to_parents(self, target: np.ndarray, values: np.ndarray) -> None:
        if len(self.distinct) < len(self.infosets):
            target[..., self.distinct, :] += self.to_parents(values)
        else:
            target[..., self.parents, :] += values


class Space:
    """A treeplex cut into blocks, from the top down."""

    def __init__(self, treeplex: Treeplex) -> None:
        self.treeplex, self.count = treeplex, int(treeplex.count)
        self.blocks = [
            self._block(level.infosets[level.sizes == size], size)
            for level in treeplex.levels
            for size in sorted(set(level.sizes.tolist()))
        ]

    def _block(self, infosets: np.ndarray, size: int) -> Block:
        first, parents = self.treeplex.first[infosets], self.treeplex.parent[infosets]
        rows = np.s_[first[0] : first[0] + size, None] if len(first) == 1 else (first + np.arange(size)[:, None],)
        distinct, group = np.unique(parents, return_inverse=True)
        actions = (..., *rows, slice(None))
        return Block(infosets, actions, parents if parents.any() else None, distinct, Totals(group, len(distinct)))

    def accumulate(self, steps: np.ndarray) -> np.ndarray:
        """Sums along each sequence, in place."""
        for block in self.blocks:
            if block.parents is not None:
                steps[block.actions] += steps[..., None, block.parents, :]
        return steps


class Reply:
    """`temperatures` is (information sets, games), each the inverse of a rationality."""

    def __init__(self, space: Space, scores: np.ndarray, temperatures: np.ndarray) -> None:
        self.space, self.temperatures = space, temperatures
        self._chances: list[np.ndarray] = []
        self._rationalities: list[np.ndarray] = []
        self.log_behaviour = scores.copy()  # each block is overwritten once its parents have its value
        for block in reversed(space.blocks):
            rationality = 1 / temperatures[block.infosets]
            logits = self.log_behaviour[block.actions] * rationality
            logits -= (top := logits.max(axis=0))
            chances = np.exp(logits)
            chances *= 1 / (total := chances.sum(axis=0))
            if block.parents is not None:
                block.add_to_parents(self.log_behaviour, (top + np.log(total)) / rationality)
            self.log_behaviour[block.actions] = logits - np.log(total)
            self._chances.append(chances)
            self._rationalities.append(rationality)
        self.log_behaviour[0] = 0
        self.plan = np.ones_like(scores)
        for block, chances in zip(space.blocks, reversed(self._chances)):
            self.plan[block.actions] = chances if block.parents is None else chances * self.plan[block.parents]

    @cached_property
    def log_plan(self) -> np.ndarray:
        return self.space.accumulate(self.log_behaviour.copy())

    def log_shift(self, change: np.ndarray) -> np.ndarray:
        """The derivative of `log_plan` along changes (..., sequences, games) of the scores."""
        shift = np.array(np.broadcast_to(change, (*change.shape[:-2], *self.plan.shape)), order="C")
        for block, chances, rationality in zip(reversed(self.space.blocks), self._chances, self._rationalities):
            own = shift[block.actions]
            mean = np.einsum("ahg,...ahg->...hg", chances, own)
            if block.parents is not None:
                block.add_to_parents(shift, mean)
            own -= mean[..., None, :, :]
            own *= rationality
            shift[block.actions] = own
        shift[..., 0, :] = 0
        return self.space.accumulate(shift)

    def shift(self, change: np.ndarray) -> np.ndarray:
        """The derivative of `plan`: a symmetric, positive semi-definite map."""
        shift = self.log_shift(change)
        shift *= self.plan
        return shift

    def sway(self, change: np.ndarray) -> np.ndarray:
        """How far a change of the scores could move a log chance, were the terms of the softmax not to cancel."""
        return (np.abs(change[..., 1:, :]) / self.temperatures[self.space.treeplex.home]).max(axis=-2, initial=0)

    def plan_gradient(self, by_log_behaviour: np.ndarray) -> np.ndarray:
        """A loss's gradient in the plan, from its gradient in the log chance of each action."""
        treeplex = self.space.treeplex
        by_log_plan = -Totals(treeplex.parent[treeplex.home], self.space.count)(by_log_behaviour)
        by_log_plan[1:] += by_log_behaviour
        return by_log_plan / np.maximum(self.plan, 1e-300)

    def scores_for_warming(self, change: np.ndarray) -> np.ndarray:
        """The change of the scores that has the same effect as this change of the temperatures."""
        scores = np.zeros((*change.shape[:-2], *self.plan.shape))
        scores[..., 1:, :] = -self.log_behaviour[1:] * change[..., self.space.treeplex.home, :]
        return scores
