"""Plans one agent's stages, by wider and wider trees until one is whole, the gap is closed, or time is up."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gamedsl.forms.interactive import Plan
from gamedsl.forms.stages import Stages
from gamedsl.solvers.interactive.endgame import extended, last_stage
from gamedsl.solvers.interactive.envelopes import Ceiling, Floor, ceilings, point_based
from gamedsl.solvers.interactive.lookahead import Sampling, Tree

FIRST_WIDTH = 256
WIDENING = 16
WORTH_PRUNING = 100_000  # beliefs in a tree that is still not whole
WIDEST_ENDING = 2**19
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
    modelled, sampled = goal.surprises is not None, bool(sampling.particles or sampling.branches)
    ending, pruned = last_stage(stages), sampled
    ceiling = ceilings(stages, ending.vectors)
    best: Floor | None = None
    upper, width, count = np.full(len(stages.starts), np.inf), FIRST_WIDTH, FEWEST_POINTS
    while True:
        head = ceiling[: len(ceiling) - len(ending.vectors)]
        tree = Tree(stages, head, best, width, sampling, goal.surprises, goal.hurried)
        if tree.whole and (modelled or not sampled):
            return _finished(tree, ceiling, ending, goal)
        floor, had_floor = point_based(stages, tree.points(count), ending), best is not None
        if best is None or _worth(stages, floor).sum() >= _worth(stages, best).sum():
            best = floor
        lower, upper = _worth(stages, best), np.minimum(upper, tree.values)
        closed = not (modelled or sampled) and (upper - lower).max() <= goal.gap
        spent = tree.full and pruned
        if closed or spent or not tree.narrowed or width >= goal.widest or goal.hurried():
            estimate = tree.values if had_floor or not tree.narrowed else lower
            return Found(best.plan, estimate if sampled else upper, lower, False, tree.size)
        if not pruned and (tree.full or tree.size > WORTH_PRUNING):
            ending, pruned = extended(stages, ending, goal.hurried), True
            ceiling = ceilings(stages, ending.vectors)
        del tree
        width, count = width * (WIDENING if width < 2**16 else 4), min(2 * count, MOST_POINTS)


def _finished(tree: Tree, ceiling: list[Ceiling], ending: Floor, goal: Goal) -> Found:
    """Joins a whole tree's best play to the stages after it. Only a modelled agent's play needs beliefs there."""
    modelled, last = goal.surprises is not None, tree.depth - 1
    head, beliefs = tree.plan(share_ties=modelled)
    rest = replace(tree.stages, starts=beliefs[-1], steps=tree.stages.steps[last:])
    later = (
        Tree(rest, ceiling[last:], None, WIDEST_ENDING, tree.sampling, goal.surprises, goal.hurried)
        if modelled
        else None
    )
    if later and later.whole:
        (tail, held), size = later.plan(share_ties=True), tree.size + later.size - len(later.layers[0].beliefs)
        known: list[np.ndarray] | None = beliefs[:-1] + held
    else:
        tail, known, size = point_based(rest, [rest.starts], ending).plan, None, tree.size
    links = [head.roots, *head.follow[:-1]]
    links[-1] = np.where(links[-1] < 0, -1, tail.roots[links[-1]])
    plan = Plan(links[0], head.acts[:-1] + tail.acts, links[1:] + tail.follow)
    return Found(plan, tree.values, tree.values, not modelled or known is not None, size, known)


def _worth(stages: Stages, floor: Floor) -> np.ndarray:
    return floor.at(0, stages.starts)[0]
