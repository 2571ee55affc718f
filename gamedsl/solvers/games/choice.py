"""Which methods to try for one equilibrium, by the game's structure. Each candidate is checked before it is taken."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from gamedsl.diagnostics import TooBig
from gamedsl.effort import Effort
from gamedsl.forms.labels import numbered
from gamedsl.forms.normal import NormalForm
from gamedsl.forms.rational import fractions, in_floats, in_fractions
from gamedsl.forms.strategic import MatrixGame, Profile, Strategic, strategic
from gamedsl.forms.subgames import Subgames, has_perfect_information
from gamedsl.forms.tree import GameTree
from gamedsl.oracles.responses import best_response, regrets_of
from gamedsl.solvers.games.backward import backward_induction
from gamedsl.solvers.games.basis import solve_basis
from gamedsl.solvers.games.cfr import discounted_cfr
from gamedsl.solvers.games.double_oracle import double_oracle
from gamedsl.solvers.games.homotopy import homotopy
from gamedsl.solvers.games.lemke_howson import lemke_howson
from gamedsl.solvers.games.matrix import SIMPLEX_STEPS, simplex_steps, solve_matrix_game
from gamedsl.solvers.games.pure import pure_cells, pure_profile
from gamedsl.solvers.games.sequence_lcp import sequence_lcp
from gamedsl.solvers.games.sequence_lp import sequence_lp

# Up to this many cells or plays a game is solved again in rationals when floats fail.
RATIONAL_SIZE = 2500
# Up to this many sequences the linear program is as quick as anything else.
LP_SEQUENCES = 6000
WARM_UP_STEPS = 300


@dataclass(frozen=True, eq=False)
class Found:
    method: str
    profile: Profile
    settled: bool


class Search:
    """Each public method yields candidates for an equilibrium of the form, in the form's own kind of numbers."""

    def __init__(self, form: NormalForm | GameTree, effort: Effort, game: Strategic | None = None) -> None:
        self.form, self.effort, self.game = form, effort, game or strategic(form)
        self.small = self.game.outcomes.shape[1] <= RATIONAL_SIZE

    def run(self, methods: Iterable[str] | None = None) -> Found:
        """The first candidate that passes, else the best of them."""
        game, tolerance = self.game, 0 if self.game.exact and self.game.players < 3 else self.effort.tolerance
        best: tuple[float, Found] | None = None
        too_big = None
        for method in self._suited() if methods is None else methods:
            candidates: Callable[[], Iterator[Profile | None]] = getattr(self, method)
            try:
                for profile in filter(None, candidates()):
                    profile = tuple(map(fractions, profile)) if game.exact else profile
                    regrets = regrets_of(game, profile)
                    if regrets.within(tolerance):
                        return Found(method, profile, True)
                    if regrets.gap < (best[0] if best else np.inf):
                        best = (regrets.gap, Found(method, profile, False))
            except TooBig as error:
                too_big = too_big or error
            if self.effort.expired():
                break
        if best is None and too_big:
            raise too_big
        return (
            best[1]
            if best
            else Found(method, game.profile([np.ones(s.count, game.outcomes.dtype) for s in game.spaces]), False)
        )

    def _suited(self) -> Iterator[str]:
        game, matrix = self.game, isinstance(self.form, NormalForm)
        if matrix:
            yield "pure_scan"
        elif game.players == 1:
            yield "best_response"
        elif isinstance(self.form, GameTree) and has_perfect_information(self.form):
            yield "backward_induction"
        if game.players > 2:
            self.effort.open_ended()
            yield from ("homotopy", "cfr")
        elif game.exact:
            yield "lcp"
        elif game.constant_sum:
            if matrix:
                yield "simplex" if simplex_steps(*self.form.payoffs.shape[1:]) <= SIMPLEX_STEPS else "interior_point"
            elif game.sequences > LP_SEQUENCES:
                yield from ("brief_cfr", "double_oracle")
            yield from ("lp", "rational") if self.small else ("lp",)
        else:
            self.effort.open_ended()
            if matrix:
                yield "brief_lemke_howson"
            yield from ("lcp", "rational") if self.small else ("lcp", "cfr")

    def pure_scan(self) -> Iterator[Profile]:
        assert isinstance(self.game, MatrixGame)
        for cell in pure_cells(self.game.payoffs)[:1].tolist():
            yield pure_profile(self.game, cell)

    def best_response(self) -> Iterator[Profile]:
        yield (best_response(self.game, 0, ()).behaviour,)

    def backward_induction(self) -> Iterator[Profile]:
        assert isinstance(self.form, GameTree)
        yield subgame_perfect_profile(Subgames(self.form), self.effort)

    def simplex(self) -> Iterator[Profile]:
        solution = solve_matrix_game(self.form.payoffs[0], self.effort)
        yield solution.row, solution.column

    interior_point = simplex

    def lp(self) -> Iterator[Profile | None]:
        yield sequence_lp(self.game, self.effort)

    def cfr(self) -> Iterator[Profile]:
        yield discounted_cfr(self._floats, self.effort.open_ended())

    def brief_cfr(self) -> Iterator[Profile]:
        yield self._warm_start

    def double_oracle(self) -> Iterator[Profile]:
        yield double_oracle(self.game, self.effort, self._warm_start if self.game.sequences > LP_SEQUENCES else None)

    def lemke_howson(self, rounds: int | None = None) -> Iterator[Profile]:
        assert isinstance(self.game, MatrixGame)
        return lemke_howson(self.game, self.effort, rounds or (5 if self.small and not self.game.exact else None))

    def brief_lemke_howson(self) -> Iterator[Profile]:
        return self.lemke_howson(rounds=2)

    def lcp(self) -> Iterator[Profile]:
        """In rationals, floats guess the basis, and only if they guess wrong is every pivot made exactly."""
        for vertex in sequence_lcp(self._floats, self.effort, tries=6 if self.small or self.game.exact else None):
            if not self.game.exact:
                yield vertex.profile
            elif solution := solve_basis(self.game, vertex.basis, Fraction(1), self.effort):
                yield self.game.profile(solution.plans)
        if self.game.exact:
            yield from (vertex.profile for vertex in sequence_lcp(self.game, self.effort.open_ended(), tries=1))

    def homotopy(self) -> Iterator[Profile]:
        return homotopy(self._floats, self.effort)

    def rational(self) -> Iterator[Profile]:
        yield tuple(own.astype(float) for own in Search(in_fractions(self.form), self.effort).run().profile)

    @cached_property
    def _floats(self) -> Strategic:
        return strategic(in_floats(self.form)) if self.game.exact else self.game

    @cached_property
    def _warm_start(self) -> Profile:
        return discounted_cfr(self.game, self.effort, lambda _, steps: steps >= WARM_UP_STEPS)


def equilibrium(form: NormalForm | GameTree, effort: Effort) -> Profile:
    """One equilibrium, or if the time runs out the best profile so far."""
    return Search(form, effort).run().profile


def bimatrix_equilibrium(rows: np.ndarray, columns: np.ndarray, effort: Effort | None = None) -> Profile:
    """The row and the column player's strategies, given each one's payoffs by (row, column)."""
    form = NormalForm(("row", "column"), tuple(map(numbered, rows.shape)), np.array([rows, columns], float))
    return equilibrium(form, effort or Effort(seed=0))


def subgame_perfect_profile(subgames: Subgames, effort: Effort) -> Profile:
    return backward_induction(subgames, lambda stage: equilibrium(stage.as_normal_form() or stage, effort))
