"""Two-player constant-sum games by a double oracle on actions (Bosansky et al. 2014, McAleer et al. 2021).

Every information set allows at least one action. The game of the allowed actions is solved by its linear program, and
then the actions of both best responses are allowed too, until these gain nothing.
"""

import numpy as np

from gamedsl.effort import Effort
from gamedsl.forms.strategic import MatrixGame, Profile, SequenceForm, Strategic
from gamedsl.forms.treeplex import Treeplex
from gamedsl.oracles.responses import regrets_of
from gamedsl.solvers.games.matrix import solve_matrix_game
from gamedsl.solvers.games.sequence_lp import sequence_lp

LIKELY = 1e-2


def double_oracle(game: Strategic, effort: Effort, start: Profile | None = None) -> Profile:
    """The actions that are likely under `start` are allowed from the first."""
    profile = start or tuple(reply.behaviour for reply in regrets_of(game, game.uniform()).replies)
    allowed = [(own > LIKELY) | (space.pure(space.largest(own)) > 0) for space, own in zip(game.spaces, profile)]
    best = (regrets_of(game, profile).gap, profile)
    while not effort.expired() and (solved := _solve_within(game, allowed, effort)):
        regrets = regrets_of(game, solved)
        if regrets.within(effort.tolerance):
            return solved
        best = min(best, (regrets.gap, solved), key=lambda pair: pair[0])
        before = sum(int(own.sum()) for own in allowed)
        effort.progress(f"{before:,} actions allowed, gap {best[0]:.2g}")
        for own, reply in zip(allowed, regrets.replies):
            own |= reply.space.plan(reply.behaviour)[1:] > 0
        if sum(int(own.sum()) for own in allowed) == before:
            break
    return best[1]


def _solve_within(game: Strategic, allowed: list[np.ndarray], effort: Effort) -> Profile | None:
    """An equilibrium of the restricted game. Where that never leads, the allowed actions are equally likely."""
    weights = [np.append(1.0, own) for own in allowed]
    if isinstance(game, MatrixGame):
        solution = solve_matrix_game(game.payoffs[0][np.ix_(*allowed)], effort)
        weights[0][1:][allowed[0]], weights[1][1:][allowed[1]] = solution.row, solution.column
        return game.profile(weights)
    assert isinstance(game, SequenceForm)
    open_ = [space.plan(own) for space, own in zip(game.spaces, allowed)]
    leaves = np.flatnonzero(open_[0][game.at[0]] & open_[1][game.at[1]])
    spaces, kept = zip(*(_leading_to(space, at[leaves]) for space, at in zip(game.spaces, game.at)))
    at = np.array([np.cumsum(own)[at[leaves]] - 1 for own, at in zip(kept, game.at)])
    solved = sequence_lp(SequenceForm(spaces, at, game.chance[leaves], game.outcomes[:, leaves]), effort)
    if solved is None:
        return None
    for own, sequences, behaviour in zip(weights, kept, solved):
        own[sequences] = np.append(1, behaviour)
    return game.profile(weights)


def _leading_to(space: Treeplex, ends: np.ndarray) -> tuple[Treeplex, np.ndarray]:
    """The part of a treeplex on the way to some sequences, and which of its sequences that keeps."""
    kept = np.zeros(space.count, bool)
    kept[ends] = kept[0] = True
    for level in reversed(space.levels):
        kept[level.parents[np.logical_or.reduceat(kept[level.sequences], level.starts)]] = True
    size = space.totals(kept[1:].astype(np.int64))
    used = size > 0
    return Treeplex(size[used], np.cumsum(kept)[space.parent[used]] - 1, space.infosets[used]), kept
