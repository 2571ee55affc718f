"""The proof of an equilibrium: its strategies are lotteries, and no best response gains on them."""

from gamedsl.diagnostics import ModelError
from gamedsl.forms.strategic import Profile, Strategic
from gamedsl.oracles.responses import Regrets, regrets_of

SLACK = 1e-9


def regrets(game: Strategic, profile: Profile) -> Regrets:
    """What each player could gain by deviating. In a game of rationals it is computed without rounding."""
    for space, behaviour in zip(game.spaces, profile, strict=True):
        chances = behaviour.astype(float)
        if (
            not (chances.shape == (space.count - 1,) and (chances >= 0).all())
            or (abs(space.totals(chances) - 1) > SLACK).any()
        ):
            raise ModelError("a strategy's probabilities are negative or do not sum to 1")
    return regrets_of(game, game.in_kind(profile))
