"""A profile of machines in a repeated game, as one automaton over every history."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gamedsl.diagnostics import TooBig
from gamedsl.forms.lineup import Lineup, explore, joint_chances, own_and_others

MOST_STATES = 2000


@dataclass(frozen=True, eq=False)
class Options:
    """The decision problem of one player against the others' machines, an entry per joint action that it can cause."""

    origin: np.ndarray
    joint: np.ndarray
    action: np.ndarray
    weight: np.ndarray  # the chance of the others' part
    target: np.ndarray
    payoff: np.ndarray


@dataclass(frozen=True, eq=False)
class Arena:
    """Play starts in state 0. Numbers are floats, or whole numbers over common denominators."""

    payoffs: np.ndarray  # as in a normal form
    plays: tuple[np.ndarray, ...]  # per player (states, actions)
    successor: np.ndarray  # (states, joint actions)

    @classmethod
    def of(cls, payoffs: np.ndarray, lineups: Sequence[Lineup]) -> Arena:
        """From one machine per seat, none of which draws in secret."""
        joints = payoffs[0].size
        free = [replace(lineup, play=np.ones(lineup.play.shape)) for lineup in lineups]
        chains = explore(free, np.zeros((len(lineups), 1), np.int64), MOST_STATES * joints)
        if not chains.whole[0]:
            hint = "give the strategies less memory"
            raise TooBig(f"together these strategies have more than {MOST_STATES:,} states", hint=hint)
        plays = tuple(lineup.play[nodes] for lineup, nodes in zip(lineups, chains.nodes))
        return cls(payoffs, plays, chains.target.reshape(-1, joints))

    def options(self, player: int) -> Options:
        chances = joint_chances(
            [np.ones_like(play) if seat == player else play for seat, play in enumerate(self.plays)]
        )
        origin, joint = np.nonzero(chances)
        action = own_and_others(self.payoffs.shape[1:], player)[0][joint]
        payoff = self.payoffs[player].ravel()[joint]
        return Options(origin, joint, action, chances[origin, joint], self.successor[origin, joint], payoff)

    def histories(self, allowed: np.ndarray) -> dict[int, tuple[int, ...]]:
        """A shortest history of `allowed` (states, joint actions) to each state that has one, nearest first."""
        found: dict[int, tuple[int, ...]] = {0: ()}
        waiting = [0]
        for state in waiting:
            joints = np.flatnonzero(allowed[state])
            for joint, target in zip(joints.tolist(), self.successor[state, joints].tolist()):
                if target not in found:
                    found[target] = (*found[state], joint)
                    waiting.append(target)
        return found
