"""Teams beside the enumeration of all joint policies."""

from itertools import product

import numpy as np
import pytest

from gamedsl.certificates.interactive import plan_value
from gamedsl.effort import Effort
from gamedsl.forms.team import Team
from gamedsl.solvers.interactive.joint_search import JointSearch
from tests.interactive.reference import World
from tests.interactive.worlds import random_world


def brute_force(markov, horizon):
    """Tries every rule of every member in every step, on the chances of (state, histories)."""
    world = World.of(markov)

    def best(chances, steps):
        histories = [list({seen[p] for _, seen in chances}) for p in range(len(world.actions))]
        values = []
        for rules in product(*(product(actions, repeat=len(own)) for actions, own in zip(world.actions, histories))):
            value, later = 0.0, {}
            for (state, seen), chance in chances.items():
                joint = tuple(rule[own.index(mine)] for rule, own, mine in zip(rules, histories, seen))
                value += chance * world.pay[state, joint][0]
                for share, after, percepts in world.step[state, joint] if steps > 1 else ():
                    key = after, tuple(zip(seen, percepts))
                    later[key] = later.get(key, 0) + chance * share
            values.append(value + (world.discount * best(later, steps - 1) if later else 0))
        return max(values)

    return best({(state, ((),) * len(world.actions)): chance for state, chance in enumerate(markov.start)}, horizon)


@pytest.mark.parametrize(("players", "actions", "horizon", "seeds"), [(2, 3, 2, 8), (3, 2, 2, 4), (2, 2, 3, 2)])
def test_agrees_with_brute_force(players, actions, horizon, seeds):
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        world = random_world(rng, players, 3, actions, team=True, discount=(1, 0.8)[seed % 2], density=0.2)
        truth = brute_force(world, horizon)
        exact, local = (JointSearch(Team(world, horizon), Effort(seed=seed), 0.0) for _ in range(2))
        exact.best = type(exact.best)(-1e6, ())  # so that the search has to find the plan itself
        assert exact.prove()
        local.alternate()
        assert exact.best.value == exact.upper == pytest.approx(truth)
        assert local.best.value - 1e-9 <= truth <= local.upper + 1e-9
        for found in (exact, local):
            stages, shares = found.alternation.faced(found.best.plans, 0)
            assert plan_value(stages, found.best.plans[0], shares) == pytest.approx(found.best.value)
