"""What the attacker does about a cover, and what that is worth to the defender."""

import numpy as np

from gamedsl.forms.security import ONCE, Payoffs, Rounds, SecurityGame

ROUND = 2**6 * 3**2 * 5**6 * 7


def rounded(cover: np.ndarray) -> np.ndarray:
    """To the nearest of the fractions that people write as thresholds."""
    return np.round(cover * ROUND) / ROUND


def margins(attacker: Payoffs) -> np.ndarray:
    """How far rounding may have moved the attacker's expected reward at each target."""
    return 1e-8 * np.abs(attacker.slope) + 1e-12 * np.abs(attacker.uncovered)


def best_targets(game: SecurityGame, cover: np.ndarray) -> np.ndarray:
    """For each kind, which targets pay it the most."""
    utility, margin = game.attacker.at(cover), margins(game.attacker)
    return utility + margin >= (utility - margin).max(axis=1, keepdims=True)


def scores_at(game: SecurityGame, cover: np.ndarray) -> np.ndarray:
    assert game.response is not None
    if not game.response.affine:  # rounding must not tip a cover over a jump, in either direction
        cover = np.where(np.abs((near := rounded(cover)) - cover) <= 2e-9, near, cover)
    return game.response.scores(np.arange(game.size), cover[:, None])[..., 0]


def log_total(scores: np.ndarray) -> np.ndarray:
    top = scores.max(axis=-1, keepdims=True)
    return top + np.log(np.exp(scores - top).sum(axis=-1, keepdims=True))


def softmax(scores: np.ndarray) -> np.ndarray:
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def attack_chances(game: SecurityGame, believed: np.ndarray, cover: np.ndarray, spiteful: bool = False) -> np.ndarray:
    """By (kind, target). Among best targets the attacker takes the defender's favourite or, if spiteful, its worst."""
    if game.response is not None:
        scores = scores_at(game, believed)
        return scores if game.response.rule == "independent" else softmax(scores)
    rewards = game.defender.at(cover)
    liking = np.where(best_targets(game, believed), -rewards if spiteful else rewards, -np.inf)
    chances = np.zeros_like(rewards)
    chances[np.arange(len(chances)), liking.argmax(axis=1)] = 1
    return chances


def round_value(game: SecurityGame, believed: np.ndarray, means: np.ndarray, spiteful: bool = False) -> float:
    cover = means[: game.size]
    rewards = attack_chances(game, believed, cover, spiteful) * game.defender.at(cover)
    return float(game.prior @ rewards.sum(axis=1)) - game.cost_of(means)


def value_of(game: SecurityGame, means: np.ndarray, rounds: Rounds = ONCE, spiteful: bool = False) -> float:
    """The defender's mean reward a round, from the mean features of each round."""
    believed = rounds.believed(means[:, : game.size])
    return sum(round_value(game, *pair, spiteful) for pair in zip(believed, means)) / len(means)


def opposition(game: SecurityGame, kind: int) -> tuple[float, float] | None:
    """The `(base, rate)` with which the defender always gets `base - rate * (what this kind gets)`, if there is one."""
    mine, theirs = (np.concatenate([part[kind] for part in side]) for side in (game.defender, game.attacker))
    low, high = theirs.argmin(), theirs.argmax()
    rate = (mine[low] - mine[high]) / (theirs[high] - theirs[low]) if theirs[high] > theirs[low] else 0.0
    base = mine[low] + rate * theirs[low]
    fits = rate >= 0 and np.abs(base - rate * theirs - mine).max() <= 1e-12 * np.abs(mine).max()
    return (float(base), float(rate)) if fits else None
