"""Monte Carlo tree search over histories (POMCP, Silver and Veness 2010), on a batched simulator.

Many simulations are in flight at once, at different depths and for different roots. Each turn of the loop takes one
step of all of them, and one that ends gives its slot to a new one. A simulation in flight counts as a visit, which
spreads the others out. It differs from the paper in two ways. A history is worth its most tried action rather than the
mean of all, so that exploring a disaster does not mark down the way to it. And rollouts shun the actions that have paid
much less than the others.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gamedsl.forms.dynamics import Simulator, States, Step, take
from gamedsl.forms.markov import IDLE
from gamedsl.forms.seating import overwritten
from gamedsl.kernels import Kernel, inner

MOST_IN_FLIGHT = 8192
SIMULATIONS_PER_SLOT = 16  # fewer would leave too little to learn from before the last ones start
TREE_BYTES = 2**28  # past this the tree stops growing, and the search goes on
OUTSIDE = -1  # the node of a simulation that has left the tree
ROLLOUT_SHARPNESS = 20.0


class Tree(NamedTuple):
    """The edge of a node's action is `node * width + action`. The last action stands for being idle."""

    size: np.ndarray  # one number: the nodes in use
    visits: np.ndarray  # per node, of finished simulations
    value: np.ndarray
    started: np.ndarray  # per edge
    finished: np.ndarray
    total: np.ndarray  # the edge's rewards, plus each child's discounted value times its visits
    children: np.ndarray  # how many it has
    slots: np.ndarray  # a hash table with rows of (edge + 1, percept, child)


class Flights(NamedTuple):
    node: np.ndarray
    depth: np.ndarray
    length: np.ndarray  # of the path within the tree
    path: np.ndarray  # (flights, depth + 1): the edges taken, and then the node at which it left the tree, or OUTSIDE
    paid: np.ndarray  # (flights, depth): the rewards on those edges
    tail: np.ndarray  # (flights, 2): the return since it left the tree, and the weight of the next reward


@dataclass(frozen=True, eq=False)
class Searched:
    """Per root and action, with idling last."""

    visits: np.ndarray
    values: np.ndarray
    simulations: int

    @property
    def actions(self) -> np.ndarray:
        """The best valued of the actions that were tried at least half as often as the most tried."""
        trusted = (2 * self.visits >= self.visits.max(axis=1, keepdims=True)) & (self.visits > 0)
        best = np.where(trusted, self.values, -np.inf).argmax(axis=1)
        return np.where(best == self.visits.shape[1] - 1, IDLE, best)


@Kernel
def _select(
    tree: Tree, node: np.ndarray, legal: np.ndarray, weights: np.ndarray, uniforms: np.ndarray, exploration: float
) -> np.ndarray:
    count = legal.shape[1]
    _, _, _, started, finished, total, _, _ = tree
    actions = np.full(len(node), IDLE)
    for flight in range(len(node)):
        row, first = flight if len(legal) > 1 else 0, node[flight] * (count + 1)
        if node[flight] == OUTSIDE:
            left = 0.0
            for action in range(count):
                left += weights[action] * legal[row, action]
            left *= uniforms[flight]
            for action in range(count):
                if legal[row, action] and left >= 0:
                    actions[flight], left = action, left - weights[action]
            continue
        visits, best, shift = 1, -np.inf, int(uniforms[flight] * count)
        for action in range(count):
            visits += started[first + action]
        spread = exploration * math.sqrt(math.log(visits))
        for turn in range(count):
            action = turn + shift - count * (turn + shift >= count)
            edge = first + action
            if legal[row, action]:
                if finished[edge]:
                    score = total[edge] / finished[edge] + spread / math.sqrt(started[edge])
                else:
                    score = 1e300 / (1 + started[edge])
                if score > best:
                    best, actions[flight] = score, action
        started[first + actions[flight] % (count + 1)] += 1
    return actions


@inner
def _slot(slots: np.ndarray, edge: int, percept: int) -> int:
    mask = len(slots) - 1
    slot = (int(edge) * 40503 + (int(percept) & 0x3FFFFFFF) * 2654435761 >> 3) & mask
    while slots[slot, 0] and (slots[slot, 0] != edge + 1 or slots[slot, 1] != percept):
        slot = (slot + 1) & mask
    return slot


@Kernel
def _advance(
    tree: Tree,
    flights: Flights,
    actions: np.ndarray,
    rewards: np.ndarray,
    stopped: np.ndarray,
    percepts: np.ndarray,
    discount: float,
    returns: np.ndarray,
) -> np.ndarray:
    """Moves each flight on, backs up those that end, and gives their rows. `returns` gets what they earned."""
    size, visits, value, _, finished, total, children, slots = tree
    node, depth, length, path, paid, tail = flights
    width, over, ended = len(finished) // len(visits), np.empty(len(node), np.int64), 0
    for flight in range(len(node)):
        depth[flight] += 1
        ends = stopped[flight] or depth[flight] == paid.shape[1]
        if node[flight] == OUTSIDE:
            tail[flight, 0] += tail[flight, 1] * rewards[flight]
            tail[flight, 1] *= discount
        else:
            edge, level = node[flight] * width + actions[flight] % width, length[flight]
            path[flight, level], paid[flight, level], length[flight] = edge, rewards[flight], level + 1
            node[flight] = path[flight, level + 1] = OUTSIDE
            if not ends:
                percept = percepts[flight]
                slot = _slot(slots, edge, percept)
                if not slots[slot, 0] and children[edge] ** 2 > 16 * finished[edge] + 16:
                    percept = -1  # where percepts hardly ever repeat, the new ones share a child
                    slot = _slot(slots, edge, percept)
                if slots[slot, 0]:
                    node[flight] = path[flight, level + 1] = slots[slot, 2]
                elif size[0] < len(visits):
                    slots[slot, 0], slots[slot, 1], slots[slot, 2] = edge + 1, percept, size[0]
                    path[flight, level + 1], size[0], children[edge] = size[0], size[0] + 1, children[edge] + 1
        if not ends:
            continue
        change = earned = tail[flight, 0]
        if (leaf := path[flight, length[flight]]) != OUTSIDE:
            visits[leaf] += 1
            value[leaf] += (change - value[leaf]) / visits[leaf]
        for level in range(length[flight] - 1, -1, -1):
            edge, earned = path[flight, level], paid[flight, level] + discount * earned
            here = edge // width
            finished[edge] += 1
            total[edge] += paid[flight, level] + discount * change
            most = edge
            for other in range(here * width, (here + 1) * width):
                if finished[other] > finished[most] or (
                    finished[other] == finished[most] and total[other] > total[most]
                ):
                    most = other
            # The value that the leaf's own rollout gave stands until an action has been tried twice.
            worth = total[most] / finished[most] if finished[most] > 1 or not visits[here] else value[here]
            change = (visits[here] + 1) * worth - visits[here] * value[here]
            visits[here], value[here] = visits[here] + 1, worth
        over[ended], returns[ended], ended = flight, earned, ended + 1
    return over[:ended]


class Search:
    """The search for one player. It keeps what it learns of the actions' rewards from one call to the next."""

    def __init__(
        self,
        world: Simulator,
        perceive: Callable[[Step], np.ndarray] | None,
        discount: float,
        exploration: float | None,
    ) -> None:
        """`perceive` gives equal numbers for steps that look alike; without it the world's percepts serve."""
        self.world, self._perceive, self._discount, self._exploration = world, perceive, float(discount), exploration
        self._width = len(world.actions[0].labels) + 1
        self._paid, self._played = np.zeros((2, self._width))
        self._low, self._high = math.inf, -math.inf
        self._deviation, self._sampled = 0.0, 0

    def run(
        self,
        roots: int,
        particles: Callable[[np.ndarray], States],
        simulations: int,
        depth: int,
        rng: np.random.Generator,
        expired: Callable[[], bool] = bool,
    ) -> Searched:
        """`simulations` for each root. `particles` draws a state for each of the roots that it is given."""
        tree = self._tree(roots, roots * simulations)
        share = max(1, min(simulations // SIMULATIONS_PER_SLOT, MOST_IN_FLIGHT // roots))
        root = np.tile(np.arange(roots), share)
        flights, states = _flights(root, depth), particles(root)
        work = 30.0 * roots * simulations * depth
        select, advance, returns = _select.sized(work), _advance.sized(work), np.empty(len(root))
        launched, done = len(root), 0
        while len(root):
            legal = np.ascontiguousarray(self.world.legal(states)[0])
            actions = select(tree, flights.node, legal, self._weights(), rng.random(len(root)), self._scale())
            step = self.world.step(states, [actions], rng, self._perceive is None)
            rewards, stopped = np.array(step.rewards[:, 0], float), np.array(step.stopped)
            percepts = self._perceive(step) if self._perceive else np.asarray(step.percepts)[:, 0]
            over = advance(tree, flights, actions, rewards, stopped, percepts.astype(np.int64), self._discount, returns)
            self._note(actions, rewards, returns[: len(over)] - tree.value[root[over]])
            done, states = done + len(over), step.states
            room = 0 if expired() else max(0, roots * simulations - launched)
            if len(again := over[:room]):
                root[again] = (launched + np.arange(len(again))) % roots
                launched, states = launched + len(again), overwritten(step.states, again, particles(root[again]))
                flights.node[again], flights.depth[again], flights.length[again] = root[again], 0, 0
                flights.tail[again] = 0, 1
            if len(over) > room:
                kept = np.delete(np.arange(len(root)), over[room:])
                root, states, flights = root[kept], take(states, kept), Flights(*(part[kept] for part in flights))
        visits, totals = (part[: roots * self._width].reshape(roots, -1) for part in (tree.finished, tree.total))
        return Searched(visits.copy(), totals / np.maximum(visits, 1), done)

    def _tree(self, roots: int, simulations: int) -> Tree:
        nodes = roots + min(simulations, TREE_BYTES // (20 * self._width + 112))
        edges = nodes * self._width
        started, finished, children = np.zeros((3, edges), np.int32)
        slots = np.zeros((1 << (2 * nodes).bit_length(), 3), np.int64)
        visits, value = np.zeros(nodes, np.int64), np.zeros(nodes)
        return Tree(np.array([roots]), visits, value, started, finished, np.zeros(edges), children, slots)

    def _note(self, actions: np.ndarray, rewards: np.ndarray, surprises: np.ndarray) -> None:
        self._paid += np.bincount(actions % self._width, rewards, self._width)
        self._played += np.bincount(actions % self._width, minlength=self._width)
        self._low, self._high = min(self._low, rewards.min()), max(self._high, rewards.max())
        self._deviation, self._sampled = self._deviation + np.abs(surprises).sum(), self._sampled + len(surprises)

    def _weights(self) -> np.ndarray:
        if not self._high > self._low:
            return np.ones(self._width)
        means = np.where(self._played > 0, self._paid / np.maximum(self._played, 1), -np.inf)
        return np.where(
            self._played > 0, np.exp(ROLLOUT_SHARPNESS * (means - means.max()) / (self._high - self._low)), 1
        )

    def _scale(self) -> float:
        """The weight of the bonus for exploring, by default the usual distance of a return from its root's value."""
        if self._exploration is not None:
            return self._exploration
        return max(self._deviation / max(1, self._sampled), 1e-12)


def _flights(root: np.ndarray, depth: int) -> Flights:
    count = len(root)
    zeros = np.zeros((2, count), np.int64)
    tail = np.tile([0.0, 1.0], (count, 1))
    return Flights(root.copy(), *zeros, np.zeros((count, depth + 1), np.int64), np.zeros((count, depth)), tail)
