"""`nash` with `all` or `pure`."""

from typing import Any

import numpy as np

from gamedsl.diagnostics import TooBig
from gamedsl.effort import Effort, Errand
from gamedsl.forms.strategic import Profile
from gamedsl.forms.subgames import has_perfect_information
from gamedsl.forms.tree import GameTree
from gamedsl.queries.arguments import flag
from gamedsl.queries.games.equilibria import Profiles, verdict
from gamedsl.queries.games.subject import Listed, Subject
from gamedsl.queries.model import Model
from gamedsl.queries.result import Result
from gamedsl.solvers.games import listing
from gamedsl.solvers.games.choice import Search, nearest_simple
from gamedsl.solvers.games.extreme import MOST_EQUILIBRIA, Enumeration, components
from gamedsl.solvers.games.pure import pure_cells, pure_profile

# The share of the time that is kept for other searches, should the enumeration not finish.
RESERVE = 0.2


def every_equilibrium(model: Model, effort: Effort, *, all: bool, exact: bool = False, **unrolling: Any) -> Result:
    flag("all", all)
    subject = Subject(model, **unrolling)
    listed = subject.safest(exact)
    game, found = listed.game, None
    effort.open_ended()
    if listing.is_listable(game):
        errand = Errand(effort, share=1 - RESERVE)
        found = listing.enumerated(listed.matrix, lambda: (listed if game.exact else subject.rational).matrix, errand)
        if found and listed.reduced:
            found = Enumeration(listing.distinct(map(listed.behaviours, found.profiles)), found.complete)
    if not (found and found.complete):
        found = _searched(listed, effort, found.profiles if found else [])
    profiles, groups = _ordered(found, game.players)
    result = Profiles(listed.form, game, profiles, exact, groups).result(effort.tolerance)
    result.details["complete"] = found.complete and result.status == "optimal"
    if groups is not None:
        result.details["components"] = [np.flatnonzero(np.equal(groups, k)).tolist() for k in range(max(groups) + 1)]
    if effort.expired() and not found.complete:
        result.status = "bounded"
    result.notes += [_summary(len(profiles), result.details["complete"], groups), verdict(result, game)]
    return result


def _searched(listed: Listed, effort: Effort, known: list[Profile]) -> Enumeration:
    """What can be found where vertices cannot all be listed. It holds one equilibrium at least."""
    game, floats = listed.game, listed.game.in_floats()
    first = Search(game, effort, listed.form, game.exact and game.players <= 2).run()
    try:
        found = listing.optimal_pairs(floats, effort) if game.constant_sum else listing.sampled(floats, effort)
    except TooBig:
        found = Enumeration([], False)
    candidates = [game.in_kind(nearest_simple(own) if game.exact else own) for own in found.profiles]
    passing = listing.passing(game, candidates, 0 if game.exact else effort.tolerance)
    if found.complete and len(passing) == len(candidates):
        return Enumeration(passing, True)
    everything = [game.profile(game.plans(game.in_kind(own))) for own in (*known, *passing, first.profile)]
    return Enumeration(listing.distinct(everything if first.settled else everything[:-1] or everything), False)


def _ordered(found: Enumeration, players: int) -> tuple[list[Profile], list[int] | None]:
    """The simplest first, and then together by component, where those are known."""

    def simplicity(profile: Profile) -> tuple[int, list[float]]:
        chances = np.concatenate(profile).astype(float)
        return int(np.count_nonzero(chances)), (-chances.round(9)).tolist()

    profiles = sorted(found.profiles, key=simplicity)
    if players != 2 or not found.complete:
        return profiles, None
    groups = components((listing.strategy_key(row), listing.strategy_key(column)) for row, column in profiles)
    order = np.argsort(groups, kind="stable").tolist()
    return [profiles[number] for number in order], [groups[number] for number in order]


def _summary(count: int, complete: bool, groups: list[int] | None) -> str:
    if not complete:
        return f"Found {_equilibria(count)}. The list is not proven complete: there may be others."
    if groups is None or len(set(groups)) == count:
        return f"The game has exactly {_equilibria(count, 'extreme ' if groups is None and count > 1 else '')}."
    return (
        f"The game has {_equilibria(count, 'extreme ')} in {max(groups) + 1} connected "
        f"component{'s' * (max(groups) > 0)}. Every other equilibrium is a mixture of some within one component."
    )


def _equilibria(count: int, kind: str = "") -> str:
    return f"{count:,} {kind}equilibri{'um' if count == 1 else 'a'}"


def pure_equilibria(
    model: Model, effort: Effort, *, pure: bool, all: bool = False, exact: bool = False, **unrolling: Any
) -> Result:
    flag("pure", pure)
    subject = Subject(model, **unrolling)
    listed = subject.safest(exact)
    if not flag("all", all) and not listing.is_listable(listed.game) and (found := _pure_in_large_tree(listed, effort)):
        result = Profiles(listed.form, listed.game, [found], exact).result(effort.tolerance)
        result.notes.append(verdict(result, listed.game))
        return result
    cells = pure_cells(listed.normal.payoffs)
    if not listed.game.exact and _hangs_on_rounding(listed.normal.payoffs, len(cells)):
        listed = subject.rational
        cells = pure_cells(listed.normal.payoffs)
    profiles = []
    for cell in cells[: MOST_EQUILIBRIA if all else 1].tolist():
        profiles.append(listed.game.in_kind(listed.behaviours(pure_profile(listed.matrix, cell))))
        if effort.expired():
            break
    result = Profiles(listed.form, listed.game, profiles, exact).result(effort.tolerance)
    result.details["count"] = len(cells)
    if all:
        result.details["complete"] = len(profiles) == len(cells)
    part = f"; {len(profiles):,} {'is' if len(profiles) == 1 else 'are'} shown" * (len(profiles) < len(cells))
    looked = f"all {listed.matrix.outcomes.shape[1]:,} pure profiles"
    result.notes.append(f"Among {looked} there {'is' if len(cells) == 1 else 'are'} {_equilibria(len(cells))}{part}.")
    if not profiles:
        result.notes.append("Leave out `pure` for one in mixed strategies.")
    return result


def _pure_in_large_tree(listed: Listed, effort: Effort) -> Profile | None:
    if not isinstance(listed.form, GameTree):
        return None
    method = "backward_induction" if has_perfect_information(listed.form) else "best_response"
    found = Search(listed.game, effort, listed.form, listed.game.exact).run([method])
    return found.profile if found.settled else None


def _hangs_on_rounding(payoffs: np.ndarray, count: int) -> bool:
    largest = np.maximum(payoffs.max(), -payoffs.min())
    return bool(largest >= 2**53 or len(pure_cells(payoffs, slack=1e-14 * largest)) != count)
