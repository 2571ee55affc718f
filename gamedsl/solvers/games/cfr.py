"""Discounted counterfactual regret minimisation. It converges in two-player constant-sum games."""

from collections.abc import Callable

from gamedsl.effort import Effort
from gamedsl.forms.strategic import Profile, Strategic
from gamedsl.oracles.responses import Regrets, regrets_of
from gamedsl.solvers.games.learning import DISCOUNTED_CFR, Learners


def discounted_cfr(game: Strategic, effort: Effort, enough: Callable[[Regrets, int], bool] | None = None) -> Profile:
    """Runs until the tolerance or the time limit is met, or the regrets after so many steps are `enough`."""
    learners = Learners(game, DISCOUNTED_CFR)
    best: tuple[float, Profile] | None = None
    while True:
        learners.advance(20 + learners.steps // 8)
        for profile in (learners.average(), learners.latest()):
            regrets = regrets_of(game, profile)
            if regrets.within(effort.tolerance):
                return profile
            if best is None or regrets.gap < best[0]:
                best = (regrets.gap, profile)
        assert best is not None
        effort.progress(f"{learners.steps:,} steps, gap {best[0]:.2g}")
        if effort.expired() or (enough and enough(regrets, learners.steps)):
            return best[1]
