"""Planning, beside quantecon, pomdp-solve and SARSOP.

The last two are in no package registry. GAMEDSL_POMDP_SOLVE and GAMEDSL_SARSOP name your own binaries, and
GAMEDSL_POMDP_MODELS a folder with the public models: Network, Hallway, Hallway2 and TagAvoid as .pomdp files, and
RockSample_7_8.pomdpx. A file's name may have a prefix.
"""

import numpy as np
from scipy import sparse

import gamedsl
from tests.benchmarks.harness import Row, benchmark, peer, timed

TOLERANCE = 1e-6


def slippery_grid(side, shuffled, straight=0.8):
    """A move goes as meant or to either side. Reaching the far corner pays 1, and it is never left."""
    size = side * side
    row, column = np.divmod(np.arange(size), side)
    name = np.random.default_rng(1).permutation(size) if shuffled else np.arange(size)
    P, R = [], np.zeros((size, 4))
    for action, (down, right) in enumerate([(0, -1), (1, 0), (0, 1), (-1, 0)]):
        slides = [(down, right), (right, down), (-right, -down)]
        after = np.stack([(row + r).clip(0, side - 1) * side + (column + c).clip(0, side - 1) for r, c in slides])
        after[:, -1] = size - 1
        chances = np.array([straight, (1 - straight) / 2, (1 - straight) / 2])
        R[name[:-1], action] = chances @ (after[:, :-1] == size - 1)
        places = np.tile(name, 3).astype(np.int32), name[after].ravel().astype(np.int32)
        P.append(sparse.csr_array((np.repeat(chances, size), places), shape=(size, size)))
    return P, R


def random_mdp(size, actions, successors, seed):
    rng = np.random.default_rng(seed)
    starts = np.arange(size + 1, dtype=np.int32) * successors
    chances = [rng.dirichlet(np.ones(successors), size).ravel() for _ in range(actions)]
    targets = [rng.integers(size, size=size * successors, dtype=np.int32) for _ in range(actions)]
    P = [sparse.csr_array((*row, starts), shape=(size, size)) for row in zip(chances, targets)]
    return P, rng.random((size, actions))


def beside_quantecon(P, R, target, discount=0.99):
    """Each side starts from arrays in its own layout, and checks them."""
    quantecon = peer("quantecon")
    size, actions = R.shape
    state, action = np.divmod(np.arange(size * actions), actions)
    pairs = sparse.csr_matrix(sparse.vstack(P, "csr")[action * size + state])

    def their_solve():
        problem = quantecon.markov.DiscreteDP(R.ravel(), pairs, discount, state, action)
        return problem.solve("modified_policy_iteration", epsilon=TOLERANCE, max_iter=10_000)

    small = size < 500_000
    ours, result = timed(lambda: gamedsl.plan(gamedsl.mdp(P, R, discount=discount), tolerance=TOLERANCE), warm=small)
    theirs, answer = timed(their_solve, warm=small)
    agree = result.status == "optimal" and abs(result.policy.values - answer.v).max() <= 2 * TOLERANCE
    return Row(ours, theirs, "quantecon", target, agree, megabytes=None if small else 1500)


@benchmark("markov", "slippery grid {0}x{0}, {1}", each=[(n, o) for n in (300, 1000) for o in ("in order", "shuffled")])
def grid(side, order):
    beside_quantecon(*slippery_grid(200, False), 1)
    return beside_quantecon(*slippery_grid(side, order == "shuffled"), 2 if side < 1000 else 5)


@benchmark("markov", "random MDP, {} x {} x {}", each=[(100_000, 4, 5)])
def random(size, actions, successors):
    return beside_quantecon(*random_mdp(size, actions, successors, seed=1), 2)
