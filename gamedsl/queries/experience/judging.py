"""What a learned policy is really worth: from the model's tables where there are any, or else from fresh runs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gamedsl.certificates.mdp import Bounds
from gamedsl.diagnostics import TooBig
from gamedsl.effort import Effort
from gamedsl.forms.markov import MarkovModel
from gamedsl.forms.mdp import default_tolerance
from gamedsl.forms.seats import Seat
from gamedsl.forms.table_dynamics import TableDynamics
from gamedsl.queries.experience.schools import School
from gamedsl.queries.experience.seating import world_of
from gamedsl.queries.experience.solo import Solo
from gamedsl.queries.experience.summary import sampled
from gamedsl.queries.planning.common import bounded
from gamedsl.queries.result import Result
from gamedsl.solvers.experience.plays import ProcessPlay
from gamedsl.solvers.markov.estimate import Diverges
from gamedsl.solvers.markov.responses import evaluate

RUNS = 10_000
SECONDS = 10.0  # for judging, at most
POMDP_SECONDS = 2.0  # for the bound on what the best policy of a POMDP earns


def judging_effort(effort: Effort, seconds: float = SECONDS) -> Effort:
    """Judging goes on after a time limit or an interrupt, briefly, since it gives the answer."""
    return Effort(time_limit=min(seconds, max(effort.remaining(), 0.5)), seed=effort.seed + 1)


def filled_in(form: MarkovModel, player: int, table: np.ndarray) -> np.ndarray:
    """The table as it is played: at random where it has no action."""
    legal = TableDynamics(form).legal({"state": np.arange(len(form.states))})[player]
    blank = table.sum(axis=-1) == 0 if table.dtype.kind == "f" else table < 0
    if not (blank & legal.any(axis=1) & ~form.final).any():
        return table
    chances = table if table.dtype.kind == "f" else table[..., None] == np.arange(legal.shape[1])
    return np.where(blank[..., None], legal / np.maximum(legal.sum(axis=1, keepdims=True), 1), chances)


def true_value(form: MarkovModel, tables: Sequence[np.ndarray], player: int = 0) -> float:
    try:
        values = evaluate(form, tables, Effort(), player)
    except Diverges as error:
        if error.gaining:
            raise
        return -np.inf
    return form.at_start(values)


def judged(school: School, seat: Seat, expected: float, effort: Effort) -> Result:
    solo = school.solo
    if solo is None:
        note = "The value is the learner's own estimate, since there is no model to judge the policy in."
        return Result("estimate", expected, details={"expected": expected}, notes=[note])
    try:
        result = _on_tables(school, solo, seat, effort)
    except TooBig:
        result = by_simulation(ProcessPlay(solo.world, [seat], solo.horizon, solo.discount), effort)
        result.value *= -1 if solo.costs else 1
    result.details["expected"] = -expected if solo.costs else expected
    return result


def by_simulation(play: ProcessPlay, effort: Effort) -> Result:
    summary = sampled(play, RUNS, 0, judging_effort(effort), play.run_bytes())
    errors = summary.errors
    result = Result("estimate", float(summary.means[0]), error=None if errors is None else float(errors[0]))
    result.details["payoffs"] = dict(zip(play.world.players, summary.means.tolist()))
    result.notes.append(f"The model cannot be listed, so the value is the mean return of {summary.runs:,} fresh runs.")
    return result


def _on_tables(school: School, solo: Solo, seat: Any, effort: Effort) -> Result:
    from gamedsl.queries.planning.mdp import plan_mdp
    from gamedsl.queries.planning.pomdp import plan_pomdp

    form = replace(school.truth or solo.listed(), costs=False)
    if school.truth:
        value = true_value(form, [filled_in(form, 0, seat.table)])
        planned = plan_mdp(form, judging_effort(effort))
    elif form.observations:
        value = true_value(chain := _chain(solo, seat), [np.full(len(chain.states), -1)])
        planned = plan_pomdp(form, judging_effort(effort, POMDP_SECONDS))
    else:
        raise TooBig("its detailed listing is too big")
    assert planned.bounds
    best = max(value, planned.bounds[1])
    slack = default_tolerance(planned.value, 0.0) + (planned.gap or 0) * (planned.status == "optimal")
    result = bounded(replace(form, costs=solo.costs), Bounds(value, best), effort, slack)
    result.details["best"] = -best if solo.costs else best
    if value == -np.inf:
        result.notes.append("This policy may go on losing for ever. It needs more `steps`, or a `discount`.")
    result.notes.append(
        "Judged on the model itself: no policy earns more, up to the gap."
        if result.status == "optimal"
        else "Judged on the model itself: the value is what this policy earns, and no policy beats it by over the gap."
    )
    return result


def _chain(solo: Solo, seat: Seat) -> MarkovModel:
    """The model with the player's seat filled too."""
    from gamedsl.lowering.against import Against
    from gamedsl.lowering.markov import list_markov

    world, seats = world_of(solo.model), [seat if other is None else other for other in solo.seats]
    world.horizon, world.discount = solo.horizon, solo.discount
    chain: Any = Against(world, seats, solo.player)
    return replace(list_markov(chain, solo.horizon).form, observations=None)
