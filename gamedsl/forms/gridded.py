"""A world in which one player's real choices are made finite."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gamedsl.diagnostics.limits import require_memory
from gamedsl.forms.dynamics import ActionSpace, Outcomes, States, Step, take
from gamedsl.forms.labels import Lazy


def grid_points(low: np.ndarray, high: np.ndarray, count: int) -> np.ndarray:
    """(points, reals): `count` values of each real, the ends among them, with the last real varying fastest."""
    require_memory(64.0 * len(low) * float(count) ** min(len(low), 50), "this grid", hint="use a smaller `grid`")
    axes = [np.unique(np.linspace(a, b, count).round(12).clip(a, b)) for a, b in zip(low, high)]
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(low))


def reals_label(reals: np.ndarray) -> str:
    text = ", ".join(f"{real + 0.0:.12g}" for real in reals.tolist())
    return text if len(reals) == 1 else f"({text})"


class Gridded:
    """A `Simulator` or an `Expander` of one player, as `world` is."""

    def __init__(self, world: Any, count: int) -> None:
        self.world, self.points = world, grid_points(world.actions[0].low, world.actions[0].high, count)
        self.actions = (ActionSpace(Lazy(len(self.points), lambda rows: list(map(reals_label, self.points[rows])))),)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__dict__["world"], name)

    def legal(self, states: States) -> list[np.ndarray]:
        return [np.ones((1, len(self.points)), bool)]

    def step(
        self, states: States, actions: Sequence[np.ndarray], rng: np.random.Generator, percepts: bool = False
    ) -> Step:
        return self.world.step(states, [self.points[actions[0]]], rng, percepts)

    def expand(self, states: States, actions: Sequence[np.ndarray] | None = None, detailed: bool = False) -> Outcomes:
        size = max(map(len, states.values()), default=1)
        if actions is None:
            require_memory(256.0 * size * len(self.points), "the outcomes of this grid", hint="use a smaller `grid`")
            origin, action = np.divmod(np.arange(size * len(self.points)), len(self.points))
        else:
            origin, action = np.arange(size), actions[0]
        outcomes = self.world.expand(take(states, origin), [self.points[action]], detailed)
        return replace(outcomes, origin=origin[outcomes.origin], actions=action[outcomes.origin, None])
