"""A belief in a seat of another query, where it behaves just as it would if it were modelled."""

from typing import Any

import numpy as np

from gamedsl.effort import Effort
from gamedsl.forms.interactive import Crowd, Rows
from gamedsl.forms.markov import IDLE
from gamedsl.forms.seats import Branches, ListedSeat, Memory, RandomSeat, View
from gamedsl.forms.sparse import Sparse, offsets, ranges
from gamedsl.queries.interactive.depth import depth_of
from gamedsl.queries.interactive.gathering import Gathering
from gamedsl.queries.interactive.priors import Listings, taken_into
from gamedsl.solvers.interactive.nested import Nest


def belief_seat(belief: Any, model: Any, player: int, horizon: int | None, effort: Effort) -> ListedSeat:
    belief, listings = taken_into(belief, model), Listings(horizon)
    gathering = Gathering([belief], listings)
    truth = listings.opening(model).seating(player, belief)
    depth = depth_of(truth.world.listing.form, slice(None), effort, horizon, None)
    society = gathering.society(truth, depth.steps, depth.discount)
    return CrowdSeat(Nest(society.casts, effort).crowd(society.casts[0]), society.prior)


class CrowdSeat(ListedSeat):
    """Its nodes are numbered through all the steps. Past the last one it plays at random."""

    def __init__(self, crowd: Crowd, starts: Rows) -> None:
        self.viewpoint = viewpoint = crowd.viewpoint
        self.actions, self.percepts = viewpoint.world.actions[viewpoint.player], viewpoint.percepts
        self.first = np.full(len(viewpoint.world.states), crowd.roots[0])
        self.first[starts.state] = crowd.roots[starts.nodes[:, 0]]
        self.listing = viewpoint.world if len(set(crowd.roots.tolist())) > 1 else None
        firsts = offsets(np.array([len(acts) for acts in crowd.acts]))
        self.play = np.vstack([*crowd.acts, np.zeros(len(viewpoint.actions))])[:, : len(self.actions)]
        staying = np.ones(viewpoint.branches, np.int64)
        self.moves = Sparse(
            offsets(np.concatenate([*(np.diff(moves.indptr) for moves in crowd.moves), staying])),
            np.concatenate([*(m.indices + first for m, first in zip(crowd.moves, firsts[1:])), staying * firsts[-1]]),
            np.concatenate([*(moves.data for moves in crowd.moves), staying]),
            len(self.play),
        )

    def starts(self, view: View) -> Branches:
        state = np.zeros(view.size, np.int64) if view.state is None else view.state
        return Branches.sure(view.size, {"node": self.first[state]})

    def chances(self, memory: Memory, view: View) -> np.ndarray:
        chances = self.play[memory["node"]] * view.legal
        totals = chances.sum(axis=1, keepdims=True)
        return np.where(totals > 0, chances / np.maximum(totals, 1e-300), RandomSeat().chances(memory, view))

    def updates(self, memory: Memory, actions: np.ndarray, view: View) -> Branches:
        assert view.percept is not None
        viewpoint, width = self.viewpoint, len(self.viewpoint.percepts)
        played = np.where(actions == IDLE, len(viewpoint.actions) - 1, actions).astype(np.int64)
        branch = np.searchsorted(
            viewpoint.branch_action * width + viewpoint.branch_percept, played * width + view.percept
        )
        rows = memory["node"].astype(np.int64) * viewpoint.branches + branch
        counts = self.moves.indptr[rows + 1] - self.moves.indptr[rows]
        entries = ranges(self.moves.indptr[rows], counts)
        origin = np.repeat(np.arange(view.size), counts)
        return Branches(origin, self.moves.data[entries], {"node": self.moves.indices[entries]})
