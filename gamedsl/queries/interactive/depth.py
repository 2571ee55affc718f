"""How many steps are planned, and what the steps after them can add."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gamedsl.diagnostics import ModelError
from gamedsl.effort import Effort
from gamedsl.forms.markov import MarkovModel
from gamedsl.queries.arguments import number, whole
from gamedsl.queries.result import Result

LONGEST_HORIZON = 10_000
DEEPEST = 1_000  # where play is endless


@dataclass(frozen=True)
class Depth:
    steps: int
    discount: float
    tolerance: float
    tail: tuple[float, float] = (0.0, 0.0)

    @property
    def gap(self) -> float:
        """What the tail leaves of the tolerance."""
        return max(self.tolerance - (self.tail[1] - self.tail[0]), self.tolerance / 2)

    def result(self, value: float, lower: float, upper: float) -> Result:
        lower, upper = lower + self.tail[0], max(lower, upper) + self.tail[1]
        result = Result(
            "optimal" if upper - lower <= self.tolerance else "bounded", value, (lower, upper), upper - lower
        )
        if any(self.tail):
            result.notes.append(
                f"Play has no horizon, so everyone plans for {self.steps:,} steps. "
                f"The later ones add between {self.tail[0]:.2g} and {self.tail[1]:.2g}, which the bounds include."
            )
        return result


def depth_of(
    world: MarkovModel, player: int | slice, effort: Effort, horizon: Any, discount: Any, otherwise: int | None = None
) -> Depth:
    """The query's horizon, else the model's, else the longest episode, else the depth that the tolerance needs."""
    discount = world.discount if discount is None else number("discount", discount, 0, 1)
    horizon = world.horizon if horizon is None else horizon
    pay = world.rewards[:, player]
    low, high = float(pay.min(initial=0)), float(pay.max(initial=0))
    span = high - low or 1.0
    steps = _longest_episode(world) if horizon is None else whole("horizon", horizon, 1, LONGEST_HORIZON)
    steps = otherwise if steps is None and discount == 1 else steps
    if steps is not None:
        return Depth(steps, discount, max(effort.tolerance_or(0), 1e-9 * span * steps))
    if discount == 1:
        raise ModelError("play never ends and is not discounted", hint="give a `horizon`, or a `discount` below 1")
    tolerance = max(effort.tolerance_or(1e-3 * min(1, span)), 1e-9 * span)
    needed = math.log(tolerance * (1 - discount) / (2 * span)) / math.log(max(discount, 1e-300))
    steps = math.ceil(min(max(1, needed), DEEPEST))
    weight = discount**steps / (1 - discount)
    return Depth(steps, discount, tolerance, (low * weight, high * weight))


def _longest_episode(world: MarkovModel) -> int | None:
    moves, going = world.transitions, ~world.final
    for steps in range(1, DEEPEST + 1):
        longer = np.bincount(world.choice_state[moves.rows], going[moves.indices], len(going)) > 0
        if not longer.any():
            return steps
        if (longer == going).all():
            break
        going = longer
    return None
