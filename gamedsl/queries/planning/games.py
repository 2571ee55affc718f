"""`nash` of a zero-sum stochastic game or board game."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gamedsl.certificates.mdp import Bounds, ceiling
from gamedsl.diagnostics import ModelError
from gamedsl.effort import Effort, Errand
from gamedsl.forms.labels import Lazy, picked
from gamedsl.forms.markov import MarkovModel, discounted_steps
from gamedsl.forms.mdp import ROUNDING, Decisions, facing
from gamedsl.forms.policies import StatePolicy
from gamedsl.oracles.reachability import Inflows
from gamedsl.queries.model import Model
from gamedsl.queries.planning.common import NO_ACTION, bounded, listed, outline
from gamedsl.queries.policy import Policy
from gamedsl.queries.result import Result, Table
from gamedsl.registry import NotApplicable
from gamedsl.solvers.markov import shapley as solvers
from gamedsl.solvers.markov.estimate import Diverges
from gamedsl.solvers.markov.mdp import solve_mdp
from gamedsl.solvers.markov.responses import best_response
from gamedsl.solvers.markov.shapley import GameAnswer, StageGames

MOST_LISTED_STATES = 100_000  # in `equilibria`; past this it holds the starts alone
EVALUATING_DISCOUNT = 0.95
IMPATIENCE = (1e-2, 1e-3, 1e-4, 1e-5)
GRACE_SECONDS = 1.0  # for the best responses, once time is up


def _solved(method: str | None, model: Model, effort: Effort, horizon: Any = None, discount: Any = None) -> Result:
    try:
        form = listed(model, horizon, discount)
        classes = model.state_classes() if form.horizon is None else None
        return solve_game(form, effort, method, None if classes is None else (model.quotient(), classes))
    except ModelError as error:
        raise error.at(model.span) from None


fastest = partial(_solved, None)
retrograde = partial(_solved, "retrograde")
shapley = partial(_solved, "shapley")
policy_iteration = partial(_solved, "policy_iteration")


def solve_game(
    form: MarkovModel, effort: Effort, method: str | None = None, symmetry: tuple[MarkovModel, np.ndarray] | None = None
) -> Result:
    """`symmetry` is the quotient of the game, and the state of it that each state belongs to."""
    total = _total(form)
    opposed = _opposed(form)
    games, notes = StageGames(opposed, effort), []
    # With cycles and no discount, values alone do not tell which moves make progress.
    if symmetry is None or (form.discount == 1 and not games.acyclic):
        answer, method = _answer(games, method)
    else:
        quotient, classes = symmetry
        answer, method = _answer(StageGames(_opposed(replace(quotient, discount=form.discount)), effort), method)
        answer = solvers.lifted(games, answer.values[classes])
        notes = [f"It was solved on its {len(quotient.states):,} states up to symmetry, and checked on all."]
    checking = effort if effort.remaining() > GRACE_SECONDS else Effort(time_limit=GRACE_SECONDS)
    result = bounded(form, _bounds(opposed, answer, checking), effort)
    if result.bounds:
        value = float(np.clip(Decisions.of(form).at_start(answer.values), *result.bounds))
        result.value = value if abs(value) > ROUNDING * abs(answer.values).max() else 0.0
    result.method = method
    _explain(result, form, answer, total)
    result.notes += notes
    return result


def _opposed(form: MarkovModel) -> MarkovModel:
    return replace(form, rewards=form.rewards[:, :1] * [1.0, -1.0])


def _total(form: MarkovModel) -> float:
    """What the two players earn together, which must not depend on how they play."""
    sums, slack = form.rewards.sum(axis=1), 100 * ROUNDING * abs(form.rewards).max(initial=0)
    if abs(sums).max(initial=0) <= slack:
        return 0.0
    if np.ptp(sums) <= slack and not form.final.any() and (form.discount < 1 or form.horizon):
        return float(sums[0] * discounted_steps(form.horizon or np.inf, form.discount))
    state = form.states[int(form.choice_state[abs(sums).argmax()])]
    raise NotApplicable(
        f"a game with state must be zero-sum, and the rewards in {state} add up to {sums[abs(sums).argmax()]:g} "
        "(`learn` and `plan(..., against=...)` take other games)"
    )


def _answer(games: StageGames, method: str | None) -> tuple[GameAnswer, str]:
    form, effort = games.form, games.effort
    if form.horizon is not None:
        return solvers.to_horizon(games, form.horizon), "retrograde"
    if games.acyclic and method in (None, "retrograde"):
        return solvers.retrograde(games), "retrograde"
    if method == "retrograde":
        raise NotApplicable("a position can come again, so one pass is not enough")
    if method == "policy_iteration" and form.discount == 1:
        raise NotApplicable("policy iteration needs a `discount` below 1")
    effort.open_ended()
    if form.discount == 1:
        return _undiscounted(form, effort), "shapley"
    method = method or ("policy_iteration" if form.discount > EVALUATING_DISCOUNT else "shapley")
    return solvers.shapley(games, evaluating=method == "policy_iteration"), method


def _undiscounted(form: MarkovModel, effort: Effort) -> GameAnswer:
    """Where waiting is free, a mixture may keep its value and never collect it. A little impatience mends that."""

    def proven(answer: GameAnswer) -> bool:
        return bounded(form, _bounds(form, answer, effort), effort).status == "optimal"

    best = solvers.shapley(StageGames(form, Errand(effort, share=0.4)), proven)
    for impatience in IMPATIENCE:
        if effort.expired() or proven(best):
            break
        games = StageGames(replace(form, discount=1 - impatience), Errand(effort, impatience, 0.4))
        tables = solvers.shapley(games, evaluating=True).tables
        for player in (0, 1):
            other = replace(best, tables=tuple(best.tables[p] if p == player else tables[p] for p in (0, 1)))
            best = min(best, other, key=partial(_reply, form, player=player, effort=effort))
    return best


def _bounds(form: MarkovModel, answer: GameAnswer, effort: Effort) -> Bounds:
    """What each strategy concedes to a best response."""
    most = [_reply(form, answer, player, effort) for player in (0, 1)]
    steps = form.horizon or (100 if form.discount == 1 else 1 / (1 - form.discount))
    return Bounds(-most[1], most[0], 4 * Decisions.of(form).rounding(answer.values) * steps)


def _reply(form: MarkovModel, answer: GameAnswer, player: int, effort: Effort) -> float:
    tables = [None if seat == player else table for seat, table in enumerate(answer.tables)]
    if form.horizon is not None:
        return float(form.start @ best_response(form, tables, Effort()).values)
    problem, guess = facing(form, tables, player)[0], answer.values * (1 - 2 * player)
    most = ceiling(problem, guess)
    if form.discount < 1 or (
        most <= problem.at_start(guess) and len(Inflows.of_states(problem).peeled()) == len(guess)
    ):
        return most
    try:
        return ceiling(problem, solve_mdp(problem, effort).values)
    except Diverges as error:
        if error.gaining:  # against this strategy, which need not be the best
            return np.inf
        raise


def _explain(result: Result, form: MarkovModel, answer: GameAnswer, total: float) -> None:
    values, live = answer.values, np.flatnonzero(~form.final)
    firsts = answer.tables if form.horizon is None else tuple(table[0] for table in answer.tables)
    own_values = values, total - values
    seats = {name: StatePolicy(form, p, answer.tables[p], own_values[p]) for p, name in enumerate(form.players)}

    def chances(player: int, states: np.ndarray) -> list[dict[str, float]]:
        names, rows = list(form.actions[player]), firsts[player][states]
        if rows.ndim == 1:
            return [{names[action]: 1.0} if action >= 0 else {} for action in rows.tolist()]
        return [{name: chance for name, chance in zip(names, row) if chance} for row in rows.tolist()]

    def equilibria() -> list[dict[str, Any]]:
        states = live if len(live) <= MOST_LISTED_STATES else live[form.start[live] > 0]
        labels = picked(form.states, states)
        plays = [{label: play for label, play in zip(labels, chances(p, states)) if play} for p in (0, 1)]
        payoffs = result.value, total - result.value
        return [{"payoffs": dict(zip(form.players, payoffs)), "strategies": dict(zip(form.players, plays))}]

    def rows(positions: np.ndarray) -> list[Any]:
        states = live[positions]
        plays = [map(_mixture, chances(player, states)) for player in (0, 1)]
        return list(zip(picked(form.states, states), values[states].tolist(), *plays))

    def picture() -> Any:
        from gamedsl.plots.values import draw_values

        return draw_values(form, values, firsts[0])

    title = "strategies" if form.horizon is None else "strategies in the first step"
    result.details, result.objects = {"equilibria": equilibria}, {"policy": Policy(seats), "values": values}
    result.tables = lambda: [Table(title, ("state", "value", *form.players), Lazy(len(live), rows))]
    result.picture = picture
    result.notes = [
        f"{outline(form)}. Values are those of {form.players[0]}.",
        "Each strategy was checked against a best response: together the players could gain no more than the gap.",
    ]


def _mixture(chances: dict[str, float]) -> str:
    if len(chances) <= 1:
        return next(iter(chances), NO_ACTION)
    return ", ".join(f"{name} {chance:.1%}" for name, chance in chances.items())
