"""`plan` by tree search from the simulator."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gamedsl.diagnostics import ModelError
from gamedsl.effort import Effort
from gamedsl.forms.dynamics import States, size_of, take
from gamedsl.forms.locating import Locator
from gamedsl.forms.markov import IDLE
from gamedsl.forms.sampling import draw
from gamedsl.forms.table_dynamics import TableDynamics
from gamedsl.ir.keys import group
from gamedsl.queries.arguments import number, whole
from gamedsl.queries.experience.solo import Solo
from gamedsl.queries.model import Model
from gamedsl.queries.policy import Policy
from gamedsl.queries.result import Result, Table
from gamedsl.solvers.experience.online import OnlineSeat

FIRST_SIMULATIONS, LATER_SIMULATIONS, MOST_SIMULATIONS = 100_000, 2000, 2 * 10**9
PARTICLES = 1000
FAINT, DEEPEST, MOST_DEPTH = 0.01, 100, 10_000
STARTS = 2**16  # drawn at a time


def pomcp(
    model: Model,
    effort: Effort,
    *,
    against: Any = None,
    grid: Any = None,
    horizon: Any = None,
    discount: Any = None,
    particles: Any = PARTICLES,
    simulations: Any = None,
    depth: Any = None,
    exploration: Any = None,
) -> Result:
    solo = Solo(model, effort, against, grid, horizon, discount)
    solo.require_finite_actions("the search")
    usual = FIRST_SIMULATIONS if effort.time_limit is None else MOST_SIMULATIONS
    first = usual if simulations is None else whole("simulations", simulations, 1, MOST_SIMULATIONS)
    particles = whole("particles", particles, 1, 10**7)
    world = solo.quickest_world(effort)
    sight = None if isinstance(world, TableDynamics) else solo.sight
    seat = OnlineSeat(
        world,
        sight.keys if sight else None,
        sight.columns if sight else [],
        particles if solo.world.hidden else 0,
        LATER_SIMULATIONS if simulations is None else first,
        _depth(solo) if depth is None else whole("depth", depth, 1, MOST_DEPTH),
        None if exploration is None else number("exploration", exploration, 0, 1e300),
    )
    rng, pool = effort.rng, world.start(min(STARTS, first + 100), effort.rng)
    size, look = size_of(pool), group([seat.looks(pool)])[0]
    same_start = not look.any()
    # Where the player sees which start it is, each has its own tree, and the value is their mean.
    roots = 1 if same_start else min(size, max(2, min(first, FIRST_SIMULATIONS) // LATER_SIMULATIONS))
    drawn = _sampler(pool, look, rng)
    searched = seat.search.run(roots, drawn, max(1, first // roots), seat.depth_at(0), rng, effort.expired)
    sign, actions = -1 if solo.costs else 1, searched.actions
    values = sign * searched.values[np.arange(roots), actions]
    result = Result("estimate", float(values.mean()), details={"simulations": searched.simulations})
    result.objects["policy"] = OnlinePolicy(solo, seat)
    result.notes = [
        f"From {searched.simulations:,} simulations, {seat.depth_at(0)} steps deep. The value is the search's own"
        " guess, which has no bound and is often low; `simulate` measures what its policy earns.",
        f"The policy searches again before each action, with {seat.simulations:,} simulations.",
    ]
    if same_start and actions[0] != IDLE:
        _describe_root(result, solo, searched.visits[0], sign * searched.values[0], int(actions[0]))
    return result


def _depth(solo: Solo) -> int:
    if solo.discount == 1:
        return min(solo.horizon or DEEPEST, MOST_DEPTH)
    return min(max(1, math.ceil(math.log(FAINT) / math.log(max(solo.discount, FAINT)))), DEEPEST)


def _sampler(pool: States, look: np.ndarray, rng: np.random.Generator) -> Callable[[np.ndarray], States]:
    """Draws for root k among the states of the pool that look like its kth."""
    order, counts = np.argsort(look, kind="stable"), np.bincount(look)
    firsts = np.cumsum(counts) - counts
    return lambda root: take(pool, order[firsts[look[root]] + rng.integers(counts[look[root]])])


def _describe_root(result: Result, solo: Solo, visits: np.ndarray, values: np.ndarray, action: int) -> None:
    labels = solo.world.actions[0].labels
    tried = [a for a in np.argsort(-visits, kind="stable").tolist() if visits[a]]
    names = [labels[a] for a in tried]
    result.details |= {"action": labels[action], "action_values": dict(zip(names, values[tried].tolist()))}
    result.notes.insert(0, f"The best first action found is {result.action}.")
    rows = list(zip(names, values[tried].tolist(), visits[tried].tolist()))
    result.tables = lambda: [Table("first actions", ("action", "value", "simulations"), rows)]

    def picture() -> Any:
        from gamedsl.plots.experience import draw_search

        return draw_search(f"{solo.model.name}: the first action", names[:30], visits[tried[:30]], values[tried[:30]])

    result.picture = picture


class OnlinePolicy(Policy):
    """Step by step it follows its belief with the particle filter of `track`."""

    def __init__(self, solo: Solo, seat: OnlineSeat) -> None:
        super().__init__({solo.name: seat})
        self._solo, self._searcher = solo, seat
        self._filter: Any = None

    def act(self, state: Any = None, /, **variables: Any) -> str | None:
        given, seat, rng = variables or state, self._searcher, self._random
        if self._time is None:
            self._begin(given)
        elif given is not None and self._action is not None:
            self.observe(given)
        elif given is not None:
            self._show(given)
        if self._action is None:
            belief = self._filter.belief
            located = Locator(self._filter.witness.world, seat.listing)(belief.states) if seat.listing else None
            states = seat.own_states(replace(self._view, state=located, columns=belief.states))

            def particles(roots: np.ndarray) -> States:
                return take(states, draw(belief.weights[None], rng.random(len(roots))))

            searched = seat.search.run(1, particles, seat.simulations, seat.depth_at(self._time or 0), rng)
            self._action = int(searched.actions[0])
        return None if self._action == IDLE else seat.world.actions[0].labels[self._action]

    def observe(self, observation: Any = None, /, **named: Any) -> None:
        from gamedsl.queries.experience.track import unexplained
        from gamedsl.solvers.experience.filters import Unexplained

        if self._time is None or self._action is None:
            raise ModelError("`observe` tells what came of an action", hint="call `act` first")
        if self._searcher.particles:
            witness, action = self._filter.witness, self.act()
            event = witness.event(self._time + 1, pair := (action, named or observation))
            try:
                self._filter.update(event)
            except Unexplained as fault:
                raise unexplained(witness, fault, pair, event) from None
        else:
            self._show(named or observation)
        self._time, self._action = self._time + 1, None

    def _begin(self, state: Any) -> None:
        from gamedsl.queries.experience.witness import ModelWitness
        from gamedsl.solvers.experience.filters import ParticleFilter

        self._filter = ParticleFilter(ModelWitness(self._solo), max(self._searcher.particles, 100), self._random)
        states = self._filter.belief.states
        if state is not None or self._starts_differ(states):
            self._show(state)
        self._time = 0

    def _starts_differ(self, states: States) -> bool:
        sights = self._filter.witness.world.sights(states)
        return sights is not None and bool(np.ptp(sights))

    def _show(self, state: Any) -> None:
        """Keeps the particles that look like `state`, or else makes them all look like it."""
        belief, columns = self._filter.belief, self._filter.witness.visible_columns(state)
        size = len(belief.weights)
        alike = np.all(
            [(belief.states[name] == c).reshape(size, -1).all(axis=1) for name, c in columns.items()], axis=0
        )
        weights = belief.weights * alike if alike.any() else belief.weights
        shown = {name: np.repeat(column, size, axis=0) for name, column in columns.items()}
        self._filter.belief = replace(belief, states=belief.states | shown, weights=weights / weights.sum())
