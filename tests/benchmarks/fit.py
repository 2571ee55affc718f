"""The differentiable solver beside the two usual ways to get a logit equilibrium and its gradient."""

import numpy as np

import gamedsl
from gamedsl.effort import Effort
from gamedsl.forms.strategic import strategic
from gamedsl.solvers.quantal.batches import Shape
from gamedsl.solvers.quantal.newton import equilibria
from gamedsl.solvers.quantal.replies import Space
from tests.benchmarks.harness import Row, benchmark, peer, timed

ACCURACY = 1e-9


def unrolled(torch, payoffs, pace):
    """Damped logit replies in turn, the fastest plain iteration that we know."""
    row_scores, column_scores = (payoffs.new_zeros((len(payoffs), size, 1)) for size in payoffs.shape[1:])
    columns = column_scores.softmax(1)
    while True:
        rows = (row_scores := torch.lerp(row_scores, payoffs @ columns, pace)).softmax(1)
        columns = (column_scores := torch.lerp(column_scores, -(payoffs.mT @ rows), pace)).softmax(1)
        yield rows[..., 0], columns[..., 0]


def tuned(torch, payoffs, truth):
    """The fewest iterations that reach the accuracy, and their pace. The peer is told both for nothing."""
    best = (1000, None)
    for pace in (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2):
        for steps, (rows, _) in zip(range(1, min(best[0], int(25 / pace))), unrolled(torch, payoffs, pace)):
            if (rows - truth).abs().max() < ACCURACY:
                best = (steps, pace)
                break
    return best


@benchmark("fit", "QRE and its gradient, 4,096 games of 10x10, normal payoffs of spread {}", each=[1, 2])
def batch(spread):
    torch = peer("torch")
    from gamedsl.torch import QRELayer

    layer, payoffs = QRELayer(), torch.tensor(np.random.default_rng(0).normal(size=(4096, 10, 10)) * spread)
    steps, pace = tuned(torch, payoffs, layer(payoffs)[0])

    def by_autograd(leaf):
        return [strategies for _, strategies in zip(range(steps), unrolled(torch, leaf, pace))][-1]

    def gradient(solve):
        rows, columns = solve(leaf := payoffs.detach().requires_grad_())
        (rows[:, 0].log() + columns[:, 0].log()).sum().backward()
        return leaf.grad

    ours, mine = timed(lambda: gradient(layer), repeat=15)
    theirs, other = timed(lambda: gradient(by_autograd))
    agree, note = bool((mine - other).abs().max() < 1e-6), f"the peer is tuned to {steps} iterations at pace {pace}"
    return Row(ours, theirs, "autograd through unrolled iterations", 10, agree, note, megabytes=2000)


def dense_newton(game, payoffs, by_plan):
    """Ling, Fang and Kolter (2018): Newton's method on the whole KKT matrix, whose last factors give the gradient."""
    linalg = peer("scipy.linalg")
    first, second = game.spaces
    plays, size = game.sequences, game.sequences + len(first.size) + len(second.size) + 2
    matrix, sign = np.zeros((size, size)), np.repeat([1, -1], [first.count, second.count])
    matrix[: first.count, first.count : plays] = -payoffs
    for space, row, column in ((first, plays, 0), (second, plays + len(first.size) + 1, first.count)):
        rows, columns, values = space.constraints()
        matrix[row + rows, column + columns] = values
    matrix += matrix.T
    wanted = np.isin(np.arange(size), [plays, plays + len(first.size) + 1])
    action = np.delete(np.arange(plays), [0, first.count])
    parent = np.append(first.parent[first.home], first.count + second.parent[second.home])
    point = np.concatenate([*game.plans(game.uniform()), np.zeros(size - plays)])
    factors = None
    while True:
        ratio, residual = point[action] / point[parent], matrix @ point - wanted
        residual[action] += sign[action] * (1 + np.log(ratio))
        np.add.at(residual, parent, -sign[action] * ratio)
        if factors and np.abs(residual).max() < ACCURACY:
            break
        system = matrix.copy()
        system[action, action] += sign[action] / point[action]
        np.add.at(system, (parent, parent), sign[action] * ratio / point[parent])
        system[action, parent] = system[parent, action] = -sign[action] / point[parent]
        factors = linalg.lu_factor(system.T, overwrite_a=True, check_finite=False)
        step = linalg.lu_solve(factors, -residual)
        point += step * min(1, 0.95 / max((-step[:plays] / point[:plays]).max(), 1e-9))
    pulled = sign * linalg.lu_solve(factors, np.pad(by_plan, (0, size - plays)))[:plays]
    return point[:plays], pulled


@benchmark("fit", "QRE and its gradient, 200-card poker at rationality {}, from its sequence form", each=[1, 1000])
def poker(rationality):
    game = strategic(gamedsl.load("std.kuhn").Kuhn(cards=200).form())
    by_plan, (at, stakes) = np.random.default_rng(0).normal(size=game.sequences), game.terms

    def by_products():
        games = Shape([Space(space) for space in game.spaces], at).batch(stakes[:1, :, None] * rationality, True)
        solved = equilibria(games, [np.ones((len(space.size), 1)) for space in game.spaces], Effort(), ACCURACY)
        pulled = solved.pull_back(games.by_player(by_plan[:, None]), Effort(), ACCURACY)
        return np.concatenate([reply.plan for reply in solved.replies])[:, 0], np.concatenate(pulled)[:, 0]

    ours, mine = timed(by_products)
    theirs, other = timed(lambda: dense_newton(game, game.cross(0, 1) * rationality, by_plan), repeat=2, warm=False)
    agree = all(np.abs(a - b).max() < 1e-4 for a, b in zip(mine, other))
    return Row(ours, theirs, "dense Newton", 10, agree, megabytes=2000)


@benchmark("fit", "fit of rock, paper, scissors from text, 100,000 plays each in its own context")
def contexts():
    rng, moves = np.random.default_rng(0), np.array(["rock", "paper", "scissors"])
    x1, x2 = rng.random((2, 100_000))
    plays = {
        "x1": x1,
        "x2": x2,
        "Row": moves[(2 * x1 + rng.random(len(x1))).astype(int)],
        "Col": rng.choice(moves, len(x1)),
    }
    seconds, result = timed(lambda: gamedsl.fit(gamedsl.load("std.rps").Rps, plays), repeat=1, warm=False)
    return Row(seconds, met=result.converged, note=f"{result.iterations} steps", megabytes=2000)
