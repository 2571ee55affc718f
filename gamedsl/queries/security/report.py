"""A solved security game as a result, in the user's names."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from gamedsl.effort import Effort
from gamedsl.forms.labels import Labels, Lazy, picked
from gamedsl.forms.security import SecurityGame
from gamedsl.ir.values import label
from gamedsl.queries.result import Result, Status, Table
from gamedsl.queries.security.explanation import Explanation
from gamedsl.queries.security.solved import Solved
from gamedsl.solvers.security.posts import comb_lottery

MOST_LISTED = 500  # with more targets than this, a lottery for `resources` stays implicit
IN_ORDER = 24  # a longer table of targets starts with those that matter


def plan_result(model: Any, solved: Solved, effort: Effort) -> Result:
    game, verdict = solved.game, solved.verdict
    gap, explanation = verdict.upper - verdict.lower, Explanation(model, solved, effort)
    tolerance = max(effort.tolerance_or(game.tolerance(verdict.value)), 1e-12 * max(game.scale, abs(verdict.value)))
    status: Status = "optimal" if gap <= tolerance else "bounded" if np.isfinite(gap) else "estimate"
    details = _round_details(solved, slice(None))
    if len(solved.rounds) > 1 or not solved.rounds.prompt:
        details["rounds"] = lambda: [
            {key: make() for key, make in _round_details(solved, slice(r, r + 1)).items()}
            for r in range(len(solved.rounds))
        ]
    details["comparisons"] = lambda: explanation.figures

    def picture() -> Any:
        from gamedsl.plots.security import draw_plan

        return draw_plan(model.name, game, solved.plan.lotteries, solved.covers, game.prior @ solved.attacks)

    return Result(
        status,
        verdict.value,
        (verdict.lower, verdict.upper) if np.isfinite(gap) else None,
        gap if np.isfinite(gap) else None,
        details=details,
        objects={"solved": solved},
        notes=[note for note in (_proof(solved, status), solved.plan.remark) if note],
        tables=lambda: [*_tables(solved), explanation.table()],
        picture=picture,
    )


def _proof(solved: Solved, status: Status) -> str:
    game, plan = solved.game, solved.plan
    if plan.threat is not None and status == "optimal":
        worth = game.attacker.at(solved.covers[0]).max()
        return (
            f"Its best attack pays the attacker {worth:.6g}, and no plan that it could face leaves the defender more."
        )
    checked = "" if isinstance(game.deployments, int) else " Every deployment was checked against the rules."
    if status == "bounded":
        return f"The search stopped early. No plan is worth more than the upper bound.{checked}"
    return f"No plan is worth more, to within the gap.{checked}" if status == "optimal" else checked.strip()


def by_stretch(game: SecurityGame, cover: np.ndarray, attack: np.ndarray) -> tuple[Labels, np.ndarray, np.ndarray]:
    """Labels, covers and chances of attack. In continuous time, each is of a stretch on which the cover is constant."""
    if (timeline := game.timeline) is None:
        return game.targets, cover, attack
    firsts = np.flatnonzero((np.diff(timeline.subject, prepend=-1) != 0) | (np.abs(np.diff(cover, prepend=0)) > 1e-9))
    names = [
        timeline.name(first, after - 1) for first, after in zip(firsts.tolist(), [*firsts[1:].tolist(), len(cover)])
    ]
    return names, cover[firsts], np.add.reduceat(attack, firsts)


def covered_in(game: SecurityGame, coverage: np.ndarray) -> list[str]:
    names, coverage, _ = by_stretch(game, coverage, coverage)
    return picked(names, np.flatnonzero(coverage > 1e-12))


def _round_details(solved: Solved, rounds: slice) -> dict[str, Any]:
    game = solved.game

    def figures(which: int) -> dict[str, float]:
        names, *columns = by_stretch(
            game, solved.covers[rounds].mean(axis=0), game.prior @ solved.attacks[rounds].mean(axis=0)
        )
        return dict(zip(names, columns[which].tolist()))

    details: dict[str, Any] = {"coverage": partial(figures, 0), "attack": partial(figures, 1)}
    if not isinstance(game.deployments, int) or game.size <= MOST_LISTED:
        details["deployments"] = partial(_deployments, solved, range(len(solved.rounds))[rounds])
    return details


def _deployments(solved: Solved, rounds: range) -> list[dict[str, Any]]:
    """Over several rounds, those of a round picked at random."""
    game, found = solved.game, list[tuple[float, list[str], dict[str, Any]]]()
    for round_ in rounds:
        lottery, features = solved.plan.lotteries[round_], solved.verdict.features[round_]
        if isinstance(game.deployments, int):
            names = list(game.targets)
            found += [(chance, picked(names, posts), {}) for chance, posts in comb_lottery(lottery.means)]
        else:
            assert lottery.chances is not None and lottery.decisions is not None and features is not None
            covered = [covered_in(game, row[: game.size]) for row in features]
            found += zip(lottery.chances.tolist(), covered, map(game.deployments.plain, lottery.decisions))
    found.sort(key=lambda each: -each[0])
    return [
        {"probability": chance / len(rounds), "covered": covered, "decision": decision}
        for chance, covered, decision in found
    ]


def described(decision: dict[str, Any]) -> str:
    """A decision on one line: routes by their nodes, and an array of bools by its true entries."""

    def text(value: Any) -> str:
        if isinstance(value, list):
            return " > ".join(map(label, value))
        if not isinstance(value, dict):
            return label(value)
        if all(isinstance(each, bool) for each in value.values()):
            return ", ".join(key for key, each in value.items() if each) or "none"
        return "; ".join(f"{key}: " * (len(value) > 1) + text(each) for key, each in value.items())

    return "; ".join(f"{name} " * (len(decision) > 1) + text(value) for name, value in decision.items())


def _target_table(
    title: str, headings: Iterable[str], names: Labels, columns: Sequence[np.ndarray], interest: np.ndarray
) -> Table:
    order = np.arange(len(names)) if len(names) <= IN_ORDER else np.argsort(-interest)

    def rows(positions: np.ndarray) -> list[Sequence[Any]]:
        shown = order[positions]
        return list(
            zip(picked(names, shown), *(np.where(np.abs(c[shown]) < 1e-9, 0, c[shown]).tolist() for c in columns))
        )

    return Table(title, ["target", *headings], Lazy(len(order), rows))


def _tables(solved: Solved) -> list[Table]:
    game, covers, attacks = solved.game, solved.covers, solved.game.prior @ solved.attacks
    if len(covers) > 1 and not solved.rounds.prompt:
        headings = [f"round {number + 1}" for number in range(len(covers))]
        tables = [_target_table("Cover", headings, game.targets, list(covers), covers.mean(axis=0))]
    else:
        names, cover, attack = by_stretch(game, covers[0], attacks[0])
        tables = [_target_table("Cover", ["cover", "attack"], names, [cover, attack], attack + cover)]
    tables.append(_likely_targets(solved))
    if not isinstance(game.deployments, int):
        lotteries = list(dict.fromkeys(solved.plan.lotteries))
        rows = [
            [*[number + 1] * (len(lotteries) > 1), chance, described(game.deployments.plain(decision))]
            for number, lottery in enumerate(lotteries)
            for chance, decision in lottery.likeliest_first()
        ]
        tables.append(Table("Deployments", ["round"] * (len(lotteries) > 1) + ["chance", "decision"], rows))
    return tables


def _likely_targets(solved: Solved) -> Table:
    """The few targets that each kind attacks most in the first round, or likes best."""
    game, cover, rows = solved.game, solved.covers[0], []
    theirs, mine = game.attacker.at(solved.rounds.believed(solved.covers)[0]), game.defender.at(cover)
    most = max(1, 5 // len(game.prior))
    for kind, name in enumerate(game.kinds):
        chances = solved.attacks[0, kind]
        liking = chances if game.response else theirs[kind] + chances * game.attacker.spread()
        top = np.argpartition(-liking, min(most, game.size - 1))[:most]
        for target in sorted(top.tolist(), key=lambda each: (-round(liking[each], 9), each)):
            where = game.targets[target] if game.timeline is None else game.timeline.moment_name(target)
            rows.append(
                [*[name] * (len(game.prior) > 1), where, chances[target], theirs[kind, target], mine[kind, target]]
            )
    return Table(
        "Likely targets",
        ["kind"] * (len(game.prior) > 1) + ["target", "attack", "attacker gets", "defender gets"],
        rows,
    )
