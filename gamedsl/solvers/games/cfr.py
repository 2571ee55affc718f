"""Discounted counterfactual regret minimisation. It converges in two-player constant-sum games."""

import math

from gamedsl.effort import Effort
from gamedsl.forms.strategic import Profile, Strategic
from gamedsl.oracles.responses import regrets_of
from gamedsl.solvers.games.learning import DISCOUNTED_CFR, Learners


def discounted_cfr(game: Strategic, effort: Effort, steps: float = math.inf) -> Profile:
    """Runs until the tolerance is met, the time is up or the steps are done, and gives the best profile seen."""
    learners = Learners(game, DISCOUNTED_CFR)
    gap, best = math.inf, game.uniform()
    while learners.steps < steps and not (learners.steps and effort.expired()):
        learners.advance(20 + learners.steps // 8)
        for profile in (learners.average(), learners.latest()):
            regrets = regrets_of(game, profile)
            if regrets.within(effort.tolerance):
                return profile
            if regrets.gap < gap:
                gap, best = regrets.gap, profile
        effort.progress(f"{learners.steps:,} steps, gap {gap:.2g}")
    return best
