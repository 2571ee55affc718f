"""The true payoffs of learned policies, and of exact best responses to them, where those are within reach."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gamedsl.diagnostics import TooBig
from gamedsl.effort import Effort
from gamedsl.forms.dynamics import ActionSpace, Outcomes, States, size_of
from gamedsl.forms.markov import MarkovModel
from gamedsl.forms.seats import ListedSeat, Seat, View
from gamedsl.lowering.against import Against
from gamedsl.lowering.induced_tree import induced_tree
from gamedsl.lowering.markov import list_markov
from gamedsl.lowering.trees import estimated_plays
from gamedsl.queries.deep.matches import ModelMatch
from gamedsl.queries.experience.judging import true_value
from gamedsl.queries.experience.respond import best_response
from gamedsl.queries.experience.seating import world_of
from gamedsl.queries.planning.mdp import plan_mdp
from gamedsl.queries.planning.pomdp import plan_pomdp

QUICK, THOROUGH = 500_000, 10_000_000  # joint actions from listed states, or plays of a script
MOST_PLANS = 200_000  # sequences of one player's actions, where a network remembers them


@dataclass(frozen=True)
class Truth:
    payoffs: list[float]
    gains: dict[int, float]  # at most this, where time ran out on a best response


def within_reach(match: ModelMatch) -> bool:
    """What can be told before any policy is known."""
    if match.model.traits.continuous:
        return False
    if not match.stepwise or not match.recurrent:
        return True
    widest = max(2, *(senses.layout.outputs for senses in match.senses.values()))
    return match.horizon is not None and match.horizon * math.log(widest) <= math.log(MOST_PLANS)


def truth_of(match: ModelMatch, seats: Sequence[Seat], work: int, effort: Effort) -> Truth | None:
    if not within_reach(match):
        return None
    try:
        payoffs, best = (_in_process if match.stepwise else _in_script)(match, seats, work, effort)
    except TooBig:
        return None
    return Truth(payoffs, {player: max(0.0, value - payoffs[player]) for player, value in best.items()})


def _in_script(
    match: ModelMatch, seats: Sequence[Seat], work: int, effort: Effort
) -> tuple[list[float], dict[int, float]]:
    game, opening = match.model.ir(), View(1, 0, ActionSpace(()))
    mixed = math.prod(len(seat.starts(opening).origin) for seat in seats if isinstance(seat, ListedSeat))
    if (size := estimated_plays(game, None, lambda: True)) is None or size.log10_plays > math.log10(work / mixed):
        raise TooBig("the tree is too big")
    tree = induced_tree(game, seats)
    best = {p: best_response(match.model, effort, against=_without(seats, p)).value for p in match.senses}
    return (tree.payoffs @ tree.sequences.chance).tolist(), best


def _in_process(
    match: ModelMatch, seats: Sequence[Seat], work: int, effort: Effort
) -> tuple[list[float], dict[int, float]]:
    def listed(table: Sequence[Seat | None], player: int) -> MarkovModel:
        world = world_of(match.model)
        world.horizon, world.discount = match.horizon, match.discount
        rationed: Any = _Rationed(world, table, player, work, effort)
        return list_markov(rationed, match.horizon).form

    forms = {player: listed(_without(seats, player), player) for player in match.senses}
    chains = (replace(listed(seats, player), observations=None) for player in range(len(seats)))
    payoffs = [true_value(chain, [np.full(len(chain.states), -1)]) for chain in chains]
    plans = {player: (plan_pomdp if form.observations else plan_mdp)(form, effort) for player, form in forms.items()}
    return payoffs, {player: plan.bounds[1] for player, plan in plans.items() if plan.bounds}


class _Rationed(Against):
    def __init__(self, world: Any, seats: Sequence[Seat | None], player: int, work: int, effort: Effort) -> None:
        super().__init__(world, seats, player)
        self.left, self.effort = work, effort

    def expand(self, states: States, actions: Sequence[np.ndarray] | None = None, detailed: bool = False) -> Outcomes:
        self.left -= size_of(states) * math.prod(max(1, len(space.labels)) for space in self.world.actions)
        if self.left < 0 or self.effort.expired():
            raise TooBig("there are too many states")
        return super().expand(states, actions, detailed)


def _without(seats: Sequence[Seat], player: int) -> list[Seat | None]:
    return [None if other == player else seat for other, seat in enumerate(seats)]
