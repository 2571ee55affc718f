"""The discounts at which a profile of machines is a Nash equilibrium, and subgame perfect, in exact arithmetic.

A policy's values are ratios of polynomials in the discount. The profile is subgame perfect where no single changed
move gains after any history. For Nash, a best reply at one undecided discount either rules out all the discounts at
which it gains, or settles all those at which it stays best; finitely many replies decide them all.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from gamedsl.effort import Effort
from gamedsl.forms.arena import Arena, Options
from gamedsl.oracles.repeated import best_reply
from gamedsl.solvers.repeated.polynomials import (
    CELLS,
    EVERYWHERE,
    Cells,
    at_most_zero,
    complement,
    intersection,
    is_positive,
    plainest,
    reduced,
    union,
)

FLOAT_ERROR = 1e-14  # a float stands for the simplest fraction this near to it
LARGEST_DENOMINATOR = 10**24  # past this the numbers are no simple fractions, and the floats stand for themselves
INDIFFERENCE = 10**11  # mixed actions come as floats, so a gain this many times below the payoffs' range is none


@dataclass(frozen=True)
class Stability:
    """Unless `complete`, the runs only hold all the discounts that are sought, and may hold others."""

    nash: Cells
    perfect: Cells
    complete: bool


def stability(arena: Arena, effort: Effort) -> Stability:
    payoffs = np.array([_whole(own) for own in arena.payoffs])
    exact = Arena(payoffs, tuple(map(_whole_chances, arena.plays)), arena.successor)
    nash = perfect = EVERYWHERE
    for player in range(len(arena.plays)):
        problem = _Problem(exact, player)
        kept = problem.values(exact.plays[player])
        own = _nowhere_positive(problem.gains(kept), nash, effort)
        perfect = intersection(perfect, own)
        nash = _nash(problem, kept, arena.options(player), nash, own, effort)
    return Stability(nash, intersection(perfect, nash), not effort.expired())


def simplest(number: float) -> Fraction:
    exact, most = Fraction(number), 1
    while abs((near := exact.limit_denominator(most)) - exact) > FLOAT_ERROR * abs(exact):
        most *= 100
    return near


def _whole(numbers: np.ndarray) -> np.ndarray:
    """The numbers times their common denominator, as Python's integers."""
    distinct, inverse = np.unique(numbers, return_inverse=True)
    fractions, denominator = [], 1
    for number in distinct.tolist():
        fractions.append(simplest(number))
        denominator = math.lcm(denominator, fractions[-1].denominator)
        if denominator > LARGEST_DENOMINATOR:
            fractions = list(map(Fraction, distinct.tolist()))
            denominator = max(fraction.denominator for fraction in fractions)
            break
    return np.array([int(fraction * denominator) for fraction in fractions], object)[inverse]


def _whole_chances(play: np.ndarray) -> np.ndarray:
    """The same, with every row making up exactly the denominator."""
    counts = _whole(np.vstack([play, np.ones(play.shape[1])]))
    counts, denominator = counts[:-1], counts[-1, 0]
    counts[np.arange(len(play)), play.argmax(axis=1)] += denominator - counts.sum(axis=1)
    return counts


@dataclass(frozen=True, eq=False)
class _Values:
    """State s is worth `numerators[s] / denominator`: coefficients of equal length, whose last is 0."""

    numerators: np.ndarray
    denominator: np.ndarray  # positive below 1


class _Problem:
    """One player's decision problem in whole numbers."""

    def __init__(self, exact: Arena, player: int) -> None:
        self.options = options = exact.options(player)
        self.shape = exact.plays[player].shape
        self.unit = math.prod(play[0].sum() for seat, play in enumerate(exact.plays) if seat != player)
        self.play = exact.plays[player]
        own = exact.payoffs[player]
        self.span = own.max() - own.min() if self.unit * self.play[0].sum() > 1 else 0
        allowed = np.zeros(exact.successor.shape, bool)
        allowed[options.origin, options.joint] = True
        self.reachable = sorted(exact.histories(allowed))

    def values(self, policy: np.ndarray) -> _Values:
        """With y for the discount over `unit`, (I - y M) N = q r, which gives N term by term once q is known."""
        options, unit = self.options, self.unit * policy[0].sum()
        weight = options.weight * policy[options.origin, options.action]
        used = np.flatnonzero(weight)
        origin, target, weight = options.origin[used], options.target[used], weight[used]
        rows = np.searchsorted(origin, np.arange(self.shape[0]))
        reward = np.add.reduceat(weight * options.payoff[used], rows)
        factors = _cycles(target.tolist()) if unit == 1 else _determinant(origin, target, weight, self.shape[0])
        terms = [reward]
        while len(terms) < len(factors) or terms[-1].any():
            own = factors[len(terms)] if len(terms) < len(factors) else 0
            terms.append(own * reward + np.add.reduceat(weight * terms[-1][target], rows))
        powers = np.array([unit**power for power in range(len(terms), 0, -1)], object)
        denominator = np.array(factors + [0] * (len(terms) - len(factors)), object) * powers * unit
        return _Values(np.array(terms).T * powers, denominator)

    def gains(self, values: _Values) -> np.ndarray:
        """(states, actions, coefficients): polynomials with the sign of what one changed move gains."""
        options, (states, actions) = self.options, self.shape
        worth = options.payoff[:, None] * values.denominator + np.roll(values.numerators, 1, axis=1)[options.target]
        gains = np.repeat(-self.unit * values.numerators[:, None], actions, axis=1)
        np.add.at(gains, (options.origin, options.action), options.weight[:, None] * worth)
        gains[self.negligible(gains, self.unit * values.denominator)] = 0
        return gains.reshape(states, actions, -1)

    def negligible(self, numerators: np.ndarray, denominator: np.ndarray) -> np.ndarray:
        return np.abs(numerators).max(axis=-1) * INDIFFERENCE <= self.span * np.abs(denominator).max()


def _cycles(successor: list[int]) -> list[int]:
    """The product of 1 - y ** length over the distinct lengths of the cycles."""
    walk_of: dict[int, tuple[int, int]] = {}
    lengths = set()
    for start in range(len(successor)):
        state = start
        while state not in walk_of:
            walk_of[state] = (start, len(walk_of))
            state = successor[state]
        if walk_of[state][0] == start:
            lengths.add(len(walk_of) - walk_of[state][1])
    product = [1]
    for length in lengths:
        product = [low - high for low, high in zip(product + [0] * length, [0] * length + product)]
    return product


def _determinant(origin: np.ndarray, target: np.ndarray, weight: np.ndarray, states: int) -> list[int]:
    """det(I - y M), by Newton's identities from the traces of the powers of M among the states that cycles reach."""
    core = np.arange(states)
    while len(reached := np.unique(target[np.isin(origin, core)])) < len(core):
        core = reached
    kept = np.isin(origin, core)
    rows, columns = np.searchsorted(origin[kept], core), np.searchsorted(core, target[kept])
    power, traces, factors = np.identity(len(core), object), [], [1]
    for degree in range(1, len(core) + 1):
        power = np.add.reduceat(weight[kept, None] * power[columns], rows)
        traces.append(power.trace())
        factors.append(-sum(factor * trace for factor, trace in zip(factors, reversed(traces))) // degree)
    return list(reduced(factors))


def _nowhere_positive(gains: np.ndarray, within: Cells, effort: Effort) -> Cells:
    for polynomial in {reduced(row) for row in gains.reshape(-1, gains.shape[-1]).tolist()}:
        if not within or effort.expired():
            break
        within = at_most_zero(polynomial, within)
    return within


def _nash(problem: _Problem, kept: _Values, floats: Options, standing: Cells, settled: Cells, effort: Effort) -> Cells:
    """Those of the `standing` discounts at which no reply gains; at the `settled` ones none does."""
    while (undecided := intersection(standing, complement(settled))) and not effort.expired():
        cell = plainest(*max(undecided, key=lambda run: run[1] - run[0]))
        guess = best_reply(floats, problem.play, min(cell / CELLS, 1 - 1e-9))[0]
        best, gains = _improved(problem, guess, cell, effort)
        surplus = np.convolve(best.numerators[0], kept.denominator) - np.convolve(kept.numerators[0], best.denominator)
        none = problem.negligible(surplus, np.convolve(best.denominator, kept.denominator))
        standing = standing if none else at_most_zero(reduced(surplus.tolist()), standing)
        if intersection(standing, [(cell, cell)]):
            settled = union(settled, [(cell, cell), *_nowhere_positive(gains, undecided, effort)])
    return standing


def _improved(problem: _Problem, picks: np.ndarray, cell: int, effort: Effort) -> tuple[_Values, np.ndarray]:
    """Exact policy iteration at one discount: the best reply's values, and its gains in the states that it may meet."""
    while True:
        values = problem.values((picks[:, None] == np.arange(problem.shape[1])).astype(int).astype(object))
        gains, stable = problem.gains(values)[problem.reachable], True
        for state, row in zip(problem.reachable, gains.tolist()):
            for action in [action for action, gain in enumerate(row) if is_positive(gain, cell)][:1]:
                picks[state], stable = action, False
        if stable or effort.expired():
            return values, gains
