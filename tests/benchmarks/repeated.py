"""Tournaments beside Axelrod, and the classic genetic algorithm beside DEAP."""

import itertools
import random

import numpy as np

import gamedsl
from tests.benchmarks.harness import Row, benchmark, peer, timed

DILEMMA = """
game Dilemma:
    players Row, Col
    payoffs:
        |   | C    | D    |
        | C | 3, 3 | 0, 5 |
        | D | 5, 0 | 1, 1 |
"""
MACHINE = """
strategy M{index} for Dilemma:
    state node in 1..{nodes} = 1
    play [{actions}][node]
    update: node = {after_c}[node] if theirs == C else {after_d}[node]
"""
MACHINES, ROUNDS, NOISE, REPETITIONS = 100, 200, 0.05, 200
PEER_MACHINES = 20  # Axelrod plays fewer matches, and its time is scaled by the number of turns


@benchmark("repeated", "tournament, 100 machines of {} states, 200 rounds, noise", each=[4, 16])
def tournament(nodes):
    axelrod, rng = peer("axelrod"), np.random.default_rng(nodes)
    actions, successors = rng.integers(2, size=(MACHINES, nodes)), rng.integers(nodes, size=(MACHINES, 2, nodes))
    text = DILEMMA + "".join(
        MACHINE.format(
            index=index, nodes=nodes, actions=", ".join("CD"[a] for a in own), after_c=after[0], after_d=after[1]
        )
        for index, (own, after) in enumerate(zip(actions, (successors + 1).tolist()))
    )

    def play(**options):
        file = gamedsl.parse(text)
        strategies = [getattr(file, f"M{index}") for index in range(MACHINES)]
        return gamedsl.tournament(file.Dilemma, strategies, rounds=ROUNDS, noise=NOISE, seed=1, **options).scores

    ours, scores = timed(lambda: play(method="sampling", repetitions=REPETITIONS), repeat=2)
    by_default, _ = timed(play, repeat=1, warm=False)
    moves = (axelrod.Action.C, axelrod.Action.D)
    players = [
        axelrod.FSMPlayer(
            tuple(
                (n, moves[seen], after[seen][n], moves[own[after[seen][n]]]) for n in range(nodes) for seen in (0, 1)
            ),
            0,
            moves[own[0]],
        )
        for own, after in zip(actions[:PEER_MACHINES].tolist(), successors.tolist())
    ]
    pairs = list(itertools.combinations_with_replacement(range(PEER_MACHINES), 2))

    def bare_matches():
        matches = [
            axelrod.Match((players[i].clone(), players[j].clone()), ROUNDS, noise=NOISE, seed=i + 100 * j)
            for i, j in pairs
        ]
        for match in matches:
            match.play()
        return matches

    bare, matches = timed(bare_matches, repeat=2)
    whole = axelrod.Tournament(players, turns=ROUNDS, noise=NOISE, repetitions=1, seed=1)
    full, _ = timed(lambda: whole.play(progress_bar=False), repeat=1)
    differences = np.array([match.final_score()[0] - scores[f"M{i}"][f"M{j}"] for match, (i, j) in zip(matches, pairs)])
    turns, peer_turns = MACHINES * (MACHINES + 1) // 2 * ROUNDS * REPETITIONS, len(pairs) * ROUNDS
    return Row(
        ours,
        min(bare, full) * turns / peer_turns,
        "axelrod",
        target=100,
        agree=bool(abs(differences.mean()) < 4 * differences.std() / len(pairs) ** 0.5),
        note=f"{turns / ours / 1e6:.0f}M sampled turns a second, against {peer_turns / bare / 1e3:.0f}k in bare "
        f"matches and {peer_turns / full / 1e3:.0f}k in a tournament, both scaled from {len(pairs)} matches; "
        f"the default method takes {by_default:.2f} s",
    )


def deap_dilemma(seed):
    """The same search with a Python fitness, which plays each pair once."""
    algorithms, base, creator, tools = (peer(f"deap.{name}") for name in ("algorithms", "base", "creator", "tools"))
    if not hasattr(creator, "Player"):
        creator.create("Score", base.Fitness, weights=(1.0,))
        creator.create("Player", list, fitness=creator.Score)
    random.seed(seed)
    toolbox, payoff = base.Toolbox(), (3, 0, 5, 1)
    toolbox.register("mate", tools.cxOnePoint)
    toolbox.register("mutate", tools.mutFlipBit, indpb=0.01)
    population = [creator.Player(random.getrandbits(1) for _ in range(70)) for _ in range(50)]
    for _ in range(200):
        totals, openings = [0] * 50, [int("".join(map(str, player[64:])), 2) for player in population]
        for i, j in itertools.combinations_with_replacement(range(50), 2):
            first, second, a, b, own, other = population[i], population[j], openings[i], openings[j], 0, 0
            for _ in range(150):
                mine, theirs = 2 * first[a] + second[b], 2 * second[b] + first[a]
                own, other, a, b = (
                    own + payoff[mine],
                    other + payoff[theirs],
                    (a * 4 + mine) & 63,
                    (b * 4 + theirs) & 63,
                )
            totals[i] += own
            totals[j] += other * (i != j)
        for player, total in zip(population, totals):
            player.fitness.values = (total / 50 / 150,)
        population = algorithms.varAnd(tools.selRoulette(population, 50), toolbox, 0.25, 1.0)
    return sum(totals) / 50 / 50 / 150


@benchmark("repeated", "the 70-bit GA: 50 players, 150 rounds, 200 generations, seed {}", each=[1, 2])
def genetic_algorithm(seed):
    classic = {"selection": "roulette", "recombination": "one_point", "crossover": 0.25, "mutation": 0.01, "elitism": 0}
    sizes = {"memory": 3, "rounds": 150, "population": 50, "generations": 200}
    theirs, their_mean = timed(lambda: deap_dilemma(seed), repeat=1, warm=False)
    ours, result = timed(lambda: gamedsl.evolve(gamedsl.parse(DILEMMA).Dilemma, **sizes, **classic, seed=seed))
    note = f"last mean per round {result.history[-1]['mean']:.2f}, against {their_mean:.2f}, from different draws"
    return Row(ours, theirs, "DEAP", target=20, note=note)
