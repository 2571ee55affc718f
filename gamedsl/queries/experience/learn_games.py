"""`learn` for several players at once."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gamedsl.diagnostics import TooBig
from gamedsl.effort import Effort
from gamedsl.forms.labels import Lazy, picked
from gamedsl.forms.markov import MarkovModel
from gamedsl.forms.mdp import default_tolerance
from gamedsl.forms.policies import StatePolicy
from gamedsl.forms.seats import Lottery, RandomSeat, Seat
from gamedsl.queries.experience.judging import by_simulation, filled_in, true_value
from gamedsl.queries.experience.learn import add_curve, learning_effort, schedule_of
from gamedsl.queries.experience.schools import actors_for, met_model, numbering, require_finite_states
from gamedsl.queries.experience.seating import stage_of, world_of
from gamedsl.queries.experience.solo import timing
from gamedsl.queries.games.profiles import mixture_text
from gamedsl.queries.model import Model
from gamedsl.queries.policy import Policy
from gamedsl.queries.result import Result, Table
from gamedsl.registry import NotApplicable
from gamedsl.solvers.experience.arenas import Arena, SimulatedArena, TableArena
from gamedsl.solvers.experience.game_learning import GameLearner
from gamedsl.solvers.experience.plays import ProcessPlay
from gamedsl.solvers.experience.rollout import rollout
from gamedsl.solvers.experience.stage_games import minimax_play, nash_play
from gamedsl.solvers.experience.training import train
from gamedsl.solvers.markov.estimate import Diverges
from gamedsl.solvers.markov.responses import best_response

PROBE_RUNS, PROBE_STEPS = 1000, 100


def _learned(
    method: str,
    model: Model,
    effort: Effort,
    *,
    steps: Any = None,
    horizon: Any = None,
    discount: Any = None,
    epsilon: Any = None,
    step_size: Any = None,
) -> Result:
    horizon, discount = timing(model, horizon, discount)
    truth = _listed(model, horizon, discount)
    world = None if truth else world_of(model)
    if world and any(space.low is not None for space in world.actions):
        raise NotApplicable("a table cannot hold an action that is a real number")
    opposed = method != "wolf" and _zero_sum(truth, world)
    if method == "minimax_q" and not opposed:
        raise NotApplicable('the game is not zero-sum, as minimax-Q needs; "nash_q" and "wolf" take any')
    usual = min(max(1_000_000, 500 * len(truth.choice_actions) * (horizon or 1)), 20_000_000) if truth else 1_000_000
    schedule = schedule_of(discount, horizon, usual if steps is None else steps, epsilon, step_size)
    arena: Arena
    if truth:
        arena, widths = TableArena(truth), list(map(len, truth.actions))
    else:
        assert world
        arena = SimulatedArena(world, numbering(lambda states: list(states.values())), actors_for(schedule.steps))
        widths = [len(space.labels) for space in world.actions]
    # In a zero-sum game the equilibria are the minimax solutions, which are found for all states at once.
    learner = GameLearner(arena, schedule, widths, minimax_play if opposed else None if method == "wolf" else nash_play)
    curve, tables = train(learner, learning_effort(effort)), learner.tables()
    outline = met_model(arena, discount, horizon) if isinstance(arena, SimulatedArena) else truth
    assert outline
    seats: list[Seat] = [StatePolicy(outline, player, table) for player, table in enumerate(tables)]
    if not model.traits.has_state and horizon in (1, None):
        seats = [Lottery(actions, table.ravel()) for actions, table in zip(outline.actions, tables)]
    if truth:
        result = _judged(truth, [filled_in(truth, player, table) for player, table in enumerate(tables)], effort)
    else:
        assert world
        result = by_simulation(ProcessPlay(world, seats, horizon, discount), effort)
    result.details["expected"] = float(outline.start @ learner.state_values())
    result.objects["policy"] = Policy(dict(zip(outline.players, seats)))
    _explain(result, outline, [table if horizon is None else table[0] for table in tables], learner.state_values())
    add_curve(result, curve, model.name)
    return result


minimax_q = partial(_learned, "minimax_q")
nash_q = partial(_learned, "nash_q")
wolf = partial(_learned, "wolf")


def _listed(model: Model, horizon: int | None, discount: float) -> MarkovModel | None:
    if not model.traits.has_state:
        if model.traits.continuous or (stage := stage_of(model)) is None:
            raise NotApplicable("a game that is played once must be a matrix")
        return replace(stage, horizon=horizon, discount=discount, observations=None)
    try:
        return model.markov(horizon, discount, detailed=True)
    except TooBig:
        require_finite_states(model)
        return None


def _opposed(rewards: np.ndarray, ends: bool) -> bool:
    """Whether two players' rewards add up to 0, or to any constant where play cannot end early."""
    sums = rewards.sum(axis=1)
    spread = np.ptp(np.append(sums, 0) if ends else sums)
    return rewards.shape[1] == 2 and bool(spread <= 1e-12 * abs(rewards).max(initial=0))


def _zero_sum(truth: MarkovModel | None, world: Any) -> bool:
    if truth:
        return _opposed(truth.rewards, bool(truth.final.any()))
    totals = rollout(world, [RandomSeat()] * 2, PROBE_RUNS, np.random.default_rng(0), PROBE_STEPS, 1).totals
    return _opposed(totals, False)


def _judged(form: MarkovModel, tables: list[np.ndarray], effort: Effort) -> Result:
    payoffs = [true_value(form, tables, player) for player in range(len(tables))]
    gains = [max(0.0, _best(form, tables, player) - payoff) for player, payoff in enumerate(payoffs)]
    gap, scale = sum(gains), max(map(abs, payoffs))
    closed = gap <= effort.tolerance_or(default_tolerance(scale, 1e-12 * abs(form.rewards).max(initial=0)))
    result = Result("optimal" if closed else "bounded", payoffs[0], gap=gap)
    if _opposed(form.rewards, bool(form.final.any())):
        result.bounds = payoffs[0] - gains[1], payoffs[0] + gains[0]
    elif not closed:
        result.status = "estimate"
    result.details = {"payoffs": dict(zip(form.players, payoffs)), "gains": dict(zip(form.players, gains))}
    result.notes.append(
        "Judged on the model itself: the value is what these policies earn together, and the gap is the sum of what"
        " each player would gain by a best response."
    )
    return result


def _best(form: MarkovModel, tables: list[np.ndarray], player: int) -> float:
    try:
        values = best_response(
            form, [None if p == player else table for p, table in enumerate(tables)], Effort()
        ).values
    except Diverges as error:
        return np.inf if error.gaining else -np.inf
    assert values is not None
    return form.at_start(values)


def _explain(result: Result, outline: MarkovModel, firsts: list[np.ndarray], values: np.ndarray) -> None:
    known = np.flatnonzero(np.any([table.any(axis=1) for table in firsts], axis=0))
    if np.count_nonzero(outline.start) == 1:
        plays = zip(outline.players, outline.actions, (table[outline.start.argmax()].tolist() for table in firsts))
        result.details["first_plays"] = {player: dict(zip(actions, play)) for player, actions, play in plays}

    def rows(positions: np.ndarray) -> list[Sequence[Any]]:
        states = known[positions]
        plays = [[mixture_text(own, row.round(3)) for row in t[states]] for own, t in zip(outline.actions, firsts)]
        return list(zip(picked(outline.states, states), values[states].tolist(), *plays))

    title = "strategies" if outline.horizon in (None, 1) else "strategies in the first step"
    result.tables = lambda: [Table(title, ("state", "expected", *outline.players), Lazy(len(known), rows))]
