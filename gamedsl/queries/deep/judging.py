"""What learned policies are worth: exactly where that is within reach, and else against freshly trained responses."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from gamedsl.effort import Effort, Errand
from gamedsl.forms.mdp import default_tolerance
from gamedsl.forms.seats import Seat
from gamedsl.forms.senses import Packed, PackedSeat
from gamedsl.forms.strategic import strategic
from gamedsl.ir.statements import Reward, statements_in
from gamedsl.queries.deep.exact import QUICK, THOROUGH, Truth, truth_of
from gamedsl.queries.deep.matches import ModelMatch, lasting
from gamedsl.queries.policy import Policy
from gamedsl.queries.result import Result, Table
from gamedsl.solvers.deep.episodes import batch_runs
from gamedsl.solvers.deep.psro import headed
from gamedsl.solvers.deep.training import Course
from gamedsl.solvers.experience.rollout import OutOfTime, rollout

# Trains a response to the seats for each learner, as long as the effort lasts. It is empty if none was trained.
Exploit = Callable[[Sequence[Seat], Effort], Mapping[int, Packed]]

RUNS, JUDGED_STEPS = 100_000, 500_000
LONGEST, NEGLIGIBLE = 1000, 1e-6  # a run with no horizon ends after these steps, or where rewards count this little
EXPLOITING_SHARE = 0.7
EXACT_SECONDS, GRACE_SECONDS = 60.0, 1.0


def judged(
    match: ModelMatch,
    seats: Sequence[Seat],
    policies: Mapping[int, Packed],
    course: Course,
    exploit: Exploit,
    effort: Effort,
) -> Result:
    """`seats` are those of the players who did not learn."""
    table = [match.seat(policies[p], p) if p in policies else seat for p, seat in enumerate(seats)]
    effort.progress("judging the policies")
    seconds = min(EXACT_SECONDS, max(GRACE_SECONDS, effort.remaining() / 2))
    if truth := truth_of(match, table, QUICK if effort.interrupted else THOROUGH, Effort(time_limit=seconds, seed=0)):
        result = _true(match, truth, effort)
    else:
        searching = headed(Errand(effort, share=EXPLOITING_SHARE), "a fresh response")
        result = _sampled(match, table, exploit(table, searching) if len(policies) > 1 else {}, course.steps, effort)
    result.objects["policy"] = _policy(match, policies)
    _add_course(result, course, match.model.name)
    payoffs, gains = result.payoffs, result.details.get("gains", {})
    rows = [(player, payoff, gains.get(player)) for player, payoff in payoffs.items()]
    heading = "a best response gains" if truth else "a trained response gains"
    result.tables = lambda: [Table("Payoffs", ("player", "payoff", heading), rows)] * (len(policies) > 1)
    return result


def _true(match: ModelMatch, truth: Truth, effort: Effort) -> Result:
    first, *others = truth.gains
    value, gap = truth.payoffs[first], sum(truth.gains.values())
    scale = max(abs(payoff) for payoff in [0, *truth.payoffs] if math.isfinite(payoff))
    closed = gap <= effort.tolerance_or(default_tolerance(scale, 1e-12))
    result = Result("optimal" if closed else "bounded", value, gap=gap)
    if not others or _zero_sum(match):
        result.bounds = value - sum(truth.gains[other] for other in others), value + truth.gains[first]
    elif not closed:
        result.status = "estimate"
    result.details = {"payoffs": dict(zip(match.players, truth.payoffs)), "gains": _by_name(match, truth.gains)}
    result.notes.append(
        "Judged on the model itself: the value is what these policies earn together, and the gap is the sum of what"
        " each player would gain by an exact best response."
        if others
        else "Judged on the model itself: the value is what this policy earns, and no policy beats it by over the gap."
    )
    return result


def _zero_sum(match: ModelMatch) -> bool:
    if len(match.players) != 2:
        return False
    if not match.stepwise:
        return strategic(match.model.game()).constant_sum
    rewards = (each for each in statements_in(match.model.process().step.body) if isinstance(each, Reward))
    return all(reward.payer is not None for reward in rewards)


def _sampled(
    match: ModelMatch, table: Sequence[Seat], responses: Mapping[int, Packed], steps: int, effort: Effort
) -> Result:
    deviations = [
        [match.seat(new, p) if p == at else seat for at, seat in enumerate(table)] for p, new in responses.items()
    ]
    together, *deviating = _returns(match, [table, *deviations], steps, effort)
    first = next(iter(match.senses))
    result = Result("estimate", float(together[:, first].mean()), error=_error(together[:, first]))
    result.details["payoffs"] = dict(zip(match.players, together.mean(axis=0).tolist()))
    cut = f", of {LONGEST:,} steps at most" * (match.cut and _longest(match) == LONGEST)
    result.notes.append(
        f"An exact best response is out of reach, so the value is the mean return of {len(together):,} fresh runs{cut}."
    )
    if responses:
        gains = {p: own[:, p] - together[:, p] for p, own in zip(responses, deviating)}
        result.details["gains"] = _by_name(match, {p: max(0.0, float(own.mean())) for p, own in gains.items()})
        result.details["gap_error"] = _error(sum(gains.values()))
        result.gap, result.objects["responses"] = sum(result.gains.values()), _policy(match, responses)
        result.notes.append(
            f"The gap is what freshly trained responses gained, with a standard error of {result.gap_error:.2g}. It is"
            " a lower bound on how exploitable the policies are: a best response may gain more."
        )
    elif len(match.senses) > 1:
        result.notes.append("No time was left to train a response, so it is not known how exploitable they are.")
    return result


def _returns(match: ModelMatch, tables: Sequence[Sequence[Seat]], steps: int, effort: Effort) -> list[np.ndarray]:
    """Equally many runs of each table, of about as many `steps` as training took.

    The first few are played even if time is up, since they give the answer.
    """

    def played(table: Sequence[Seat], runs: int, expired: Callable[[], bool]) -> np.ndarray:
        if not match.cut:
            return match.play(table, runs, rng, expired)
        return rollout(match.world, table, runs, rng, _longest(match), match.discount, expired=expired).totals

    rng, runs = np.random.default_rng([effort.seed, 0, 1]), batch_runs(match, None)
    chunks = [[played(table, runs, bool) for table in tables]]
    try:
        for _ in range(min(RUNS, min(steps, JUDGED_STEPS) // match.length) // (4 * runs)):
            chunks.append([played(table, 4 * runs, effort.expired) for table in tables])
    except OutOfTime:
        pass
    return [np.concatenate(own) for own in zip(*chunks)]


def _longest(match: ModelMatch) -> int:
    return min(LONGEST, lasting(match.discount, NEGLIGIBLE))


def _error(returns: Any) -> float:
    return float(returns.std(ddof=1) / math.sqrt(len(returns)))


def _by_name(match: ModelMatch, values: Mapping[int, float]) -> dict[str, float]:
    return {match.players[player]: value for player, value in values.items()}


def _policy(match: ModelMatch, policies: Mapping[int, Packed]) -> Policy:
    return Policy({match.players[p]: PackedSeat(packed, match.strategies) for p, packed in policies.items()})


def _add_course(result: Result, course: Course, name: str) -> None:
    result.details |= {"steps": course.steps, "episodes": course.episodes, "curve": course.curve}
    result.notes.insert(
        0,
        f"Learned from {course.steps:,} steps in {course.episodes:,} episodes."
        if course.steps
        else "Time ran out before anything was learned.",
    )

    def picture() -> Any:
        from gamedsl.plots.deep import draw_training

        return draw_training(f"Learning {name}", course.curve)

    result.picture = picture
