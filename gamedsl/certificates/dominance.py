"""The proof of an elimination: each removal is replayed, and each survivor is shown to be a best reply to a belief."""

from itertools import groupby

import numpy as np

from gamedsl.forms.elimination import Elimination, facing, margins_over, noise_of

SLACK = 1e-9


def elimination_holds(payoffs: np.ndarray, record: Elimination, weak: bool, mixed: bool, iterated: bool) -> bool:
    alive = everyone = [np.arange(size) for size in payoffs.shape[1:]]
    for _, group in groupby(record.removals, lambda removal: removal.round):
        removals = list(group)
        tables = [facing(payoffs, player, alive) for player in range(len(alive))]
        noises = list(map(noise_of, tables))
        for removal in removals:
            table, actions = tables[removal.player], alive[removal.player]
            rows = table[np.searchsorted(actions, list(removal.by))]
            margins = margins_over(rows, table[actions == removal.action], noises[removal.player])
            if not _dominates(np.array(list(removal.by.values())), margins, weak):
                return False
        alive = [np.setdiff1d(own, [r.action for r in removals if r.player == p]) for p, own in enumerate(alive)]
    if not all(map(np.array_equal, alive, record.survivors)):
        return False
    last = alive if iterated else everyone
    for player, survivors in enumerate(alive):
        table = facing(payoffs, player, last)
        noise = noise_of(table)
        for action in survivors.tolist():
            margins = margins_over(table, table[last[player] == action], noise)
            if not _undominated(margins, record.beliefs.get((player, action)), weak, mixed):
                return False
    return True


def _dominates(chances: np.ndarray, margins: np.ndarray, weak: bool) -> bool:
    gains = chances @ margins
    if (chances < 0).any():
        return False
    if not weak:
        return bool((gains > 0).all())
    return bool((gains >= -SLACK * (chances @ abs(margins))).all() and (gains > 0).any())


def _undominated(margins: np.ndarray, belief: np.ndarray | None, weak: bool, mixed: bool) -> bool:
    if belief is None:
        beats = (margins >= 0).all(axis=1) & (margins > 0).any(axis=1) if weak else (margins > 0).all(axis=1)
        return not mixed and not beats.any()
    held = np.flatnonzero(belief)
    gains = margins[:, held] @ belief[held]
    if (belief < 0).any() or not len(held) or (gains > SLACK * (abs(margins[:, held]) @ belief[held])).any():
        return False
    return not weak or len(held) == len(belief) or not margins[gains >= 0].any()
