"""Flat objectives, and tournaments that are stopped early."""

import numpy as np
import pytest

import gamedsl
from gamedsl.effort import Effort
from gamedsl.queries.repeated.round_robin import round_robin
from gamedsl.solvers.repeated.matches import Length

RING = """
problem Ring:
    decide colour[1..25] in 1..20
    always colour[k] != colour[k % 25 + 1] for k in 1..25
    minimize max(colour)

problem Lowest:
    decide colour[1..25] in 1..20
    always colour[k] != colour[k % 25 + 1] for k in 1..25
    maximize min(colour[k] for k in 1..25 if k > 0)

problem Chosen:
    decide take[1..6] in bool
    always sum(take) >= 3
    minimize max(k for k in 1..6 if take[k])
"""

COUNTER = """
import std.dilemma
strategy Counter for Dilemma:
    state seen in 0..1_000_000_000 = 0
    play D
    update: seen += 1
"""


@pytest.mark.parametrize("method", ["annealing", "genetic", "tabu"])
@pytest.mark.parametrize(("name", "best"), [("Ring", 3), ("Lowest", 18), ("Chosen", 3)])
def test_a_search_gets_off_the_plateau_of_a_worst_term(method, name, best):
    result = gamedsl.optimize(getattr(gamedsl.parse(RING), name), method=method, evaluations=20_000, seed=1)
    assert result.value == best


def test_an_interrupted_tournament_scores_every_match_with_a_few_samples():
    file, effort = gamedsl.load("std.dilemma"), Effort(seed=1, interrupted=True)
    effort.remaining = lambda: np.inf  # as when Ctrl-C comes after the deadline was set
    played = round_robin(file.Dilemma, [file.Joss, file.Pavlov], Length(50), 0.1, 10**12, effort, exact=False)
    assert np.all((played.totals > 0) & (played.totals < 250))


@pytest.mark.parametrize("length", [Length(10**6), Length(10**6, 0.99)])
def test_a_long_match_of_scripts_is_scaled_up_once_time_has_run_out(length):
    file = gamedsl.parse(COUNTER)
    played = round_robin(file.Dilemma, [file.Counter, file.Cooperator], length, 0, 200, Effort(time_limit=0))
    assert played.cut == 3
    assert played.totals == pytest.approx(np.array([[1, 5], [0, 3]]) * length.weight)
