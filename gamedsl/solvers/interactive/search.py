"""Plans one agent's stages, by wider and wider trees until one is whole, the gap is closed, or time is up."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gamedsl.forms.interactive import Plan
from gamedsl.forms.stages import Stages
from gamedsl.solvers.interactive.envelopes import Floor, informed_bound, point_based
from gamedsl.solvers.interactive.lookahead import Sampling, Tree

FIRST_WIDTH = 256
WIDENING = 16
FEWEST_POINTS, MOST_POINTS = 64, 512


@dataclass(frozen=True, eq=False)
class Found:
    plan: Plan
    values: np.ndarray  # per belief: an upper bound or, from a sampled tree, an estimate
    lower: np.ndarray  # per belief: what the plan is worth
    whole: bool  # the plan is the tree's own best play, and the tree left nothing out
    size: int  # the beliefs in the tree
    beliefs: list[np.ndarray] | None = None  # at each node of the plan


@dataclass(frozen=True)
class Goal:
    """A modelled agent, which has `surprises`, needs all its best actions. Any other needs a plan within `gap`."""

    hurried: Callable[[], bool]
    gap: float = 0.0
    surprises: np.ndarray | None = None
    widest: float = np.inf


def search(stages: Stages, goal: Goal, sampling: Sampling) -> Found:
    ceiling, modelled = informed_bound(stages), goal.surprises is not None
    sampled = bool(sampling.particles or sampling.branches)
    best: Floor | None = None
    upper, width, count = np.full(len(stages.starts), np.inf), FIRST_WIDTH, FEWEST_POINTS
    while True:
        tree = Tree(stages, ceiling, best, width, sampling, goal.surprises, goal.hurried)
        if tree.whole and (modelled or not sampled):
            plan, beliefs = tree.plan(share_ties=modelled)
            return Found(plan, tree.values, tree.values, True, tree.size, beliefs)
        floor = point_based(stages, tree.points(count))
        had_floor = best is not None
        if best is None or _worth(stages, floor).sum() >= _worth(stages, best).sum():
            best = floor
        lower = _worth(stages, best)
        upper = np.minimum(upper, tree.values)
        closed = not (modelled or sampled) and (upper - lower).max() <= goal.gap
        if closed or not tree.narrowed or tree.full or width >= goal.widest or goal.hurried():
            estimate = tree.values if had_floor or not tree.narrowed else lower
            return Found(best.plan, estimate if sampled else upper, lower, False, tree.size)
        del tree
        width, count = width * (WIDENING if width < 2**16 else 4), min(2 * count, MOST_POINTS)


def _worth(stages: Stages, floor: Floor) -> np.ndarray:
    return floor.at(0, stages.starts)[0]
