"""Checks a plan against the model: that it can be carried out, what it is worth, and how much better one can be."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gamedsl.forms.security import Lottery, Plan, Rounds, SecurityGame
from gamedsl.oracles.security.attacks import value_of
from gamedsl.oracles.security.levels import Levels
from gamedsl.oracles.security.logit import LogitTerms


class Unsound(Exception):
    """The plan cannot be carried out."""


@dataclass(frozen=True, eq=False)
class Verdict:
    means: np.ndarray  # (rounds, features)
    features: list[np.ndarray | None]  # of each round's deployments, as the model itself scores them
    value: float
    lower: float
    upper: float  # infinite where nothing is proven


def certify(game: SecurityGame, rounds: Rounds, plan: Plan) -> Verdict:
    checked = {lottery: _carried_out(game, lottery) for lottery in dict.fromkeys(plan.lotteries)}
    means = np.array([checked[lottery][0] for lottery in plan.lotteries])
    value, upper = value_of(game, means, rounds), _upper(game, plan)
    if upper < value - 10 * game.tolerance(value):  # the plan itself refutes the bound
        upper = np.inf
    return Verdict(
        means, [checked[lottery][1] for lottery in plan.lotteries], value, value - plan.slip, max(upper, value)
    )


def _carried_out(game: SecurityGame, lottery: Lottery) -> tuple[np.ndarray, np.ndarray | None]:
    means, features = lottery.means, None
    if isinstance(game.deployments, int):
        if not (means.min() >= 0 and means.max() <= 1 and means.sum() <= game.deployments * (1 + 1e-9) + 1e-9):
            raise Unsound("the cover takes more than the resources")
    else:
        assert lottery.chances is not None and lottery.decisions is not None
        features, violations = game.deployments.evaluate(lottery.decisions)
        if violations.any() or not game.deployments.holds(lottery.decisions):
            raise Unsound("a deployment breaks a rule")
        if lottery.chances.min() < 0 or abs(lottery.chances.sum() - 1) > 1e-9:
            raise Unsound("the chances of the deployments do not add up to 1")
        means = lottery.chances @ features
    if not game.keeps_averages(means):
        raise Unsound("the lottery breaks an `on average` rule")
    return means, features


def _upper(game: SecurityGame, plan: Plan) -> float:
    if plan.threat is not None:
        if plan.threat.min() < 0 or abs(plan.threat.sum() - 1) > 1e-9:
            return np.inf
        levels = Levels(game)
        return levels.best_lure(levels.guaranteed(plan.threat))[0] - game.cost_of(np.zeros(game.size))
    if plan.price is not None and not LogitTerms(game).rules_out(plan.bound, plan.price):
        return np.inf
    return plan.bound
