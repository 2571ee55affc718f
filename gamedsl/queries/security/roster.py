"""`roster`: a deployment for each day, drawn from a plan."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from gamedsl.diagnostics import ModelError, listing
from gamedsl.effort import Effort
from gamedsl.forms.affine import Affine
from gamedsl.forms.encoding import Rows
from gamedsl.forms.labels import picked
from gamedsl.forms.security import ONCE, Lottery, SecurityGame
from gamedsl.ir.values import label
from gamedsl.oracles.security.attacks import round_value
from gamedsl.queries.arguments import position, whole
from gamedsl.queries.result import Result, Table
from gamedsl.queries.security.exports import roster_files
from gamedsl.queries.security.report import covered_in, described
from gamedsl.queries.security.solved import Solved, checked, solved_in
from gamedsl.solvers.security.methods import solve_security
from gamedsl.solvers.security.posts import SURE, Posts, shifted
from gamedsl.solvers.security.spread import can_splice, spliced, widened

MOST_DAYS = 100_000
SECRET = "Whoever has the seed knows every patrol. Keep it secret; it is in none of the saved files."


@dataclass(frozen=True)
class Override:
    forced: tuple[int, ...] = ()
    forbidden: tuple[int, ...] = ()


class Drawer:
    """Draws from one lottery: the targets that get a post, or else a decision."""

    def __init__(self, game: SecurityGame, lottery: Lottery, splice: bool = False) -> None:
        self.game, self.lottery, self.splice = game, lottery, splice
        self.posts = Posts(lottery.means) if lottery.decisions is None else None

    def __call__(self, rng: np.random.Generator) -> np.ndarray:
        if self.posts:
            return self.posts.draw(rng)
        assert self.lottery.decisions is not None and not isinstance(self.game.deployments, int)
        if self.splice:
            return spliced(self.game.deployments, self.lottery, rng)
        return rng.choice(self.lottery.decisions, p=self.lottery.chances)


def roster(
    result: Result, effort: Effort, *, days: Any = 7, force: Any = (), forbid: Any = (), crs: Any = None
) -> Result:
    solved, days = solved_in(result, "roster"), whole("days", days, 1, MOST_DAYS)
    game, space = solved.game, solved.game.deployments
    forced, forbidden = (_by_day(name, given, days, game) for name, given in (("force", force), ("forbid", forbid)))

    @cache
    def usual(lottery: Lottery) -> Drawer:
        if isinstance(space, int):
            return Drawer(game, lottery)
        return Drawer(game, widened(space, lottery, solved.plan.spares), can_splice(space))

    @cache
    def overridden(round_: int, override: Override, day: int) -> tuple[Drawer, dict[str, Any]]:
        return _overridden(solved, round_, usual(solved.plan.lotteries[round_]).lottery, override, day, effort)

    draws, losses, first_day = [], {}, dict[tuple[int, Override], int]()
    for day in range(1, days + 1):
        round_, override = (day - 1) % len(solved.rounds), Override(tuple(forced[day]), tuple(forbidden[day]))
        drawer = usual(solved.plan.lotteries[round_])
        if override != Override():
            drawer, losses[day] = overridden(round_, override, first_day.setdefault((round_, override), day))
        draws.append(drawer(np.random.default_rng([effort.seed, day])))  # so that an override changes no other day
    return _result(result, solved, draws, losses, crs)


def _by_day(name: str, given: Any, days: int, game: SecurityGame) -> defaultdict[int, list[int]]:
    targets, hint = defaultdict(list), f'write {name}=[(3, "T1")] for the target T1 on day 3'
    if isinstance(given, str) or not isinstance(given, Sequence):
        raise ModelError(f"`{name}` must be a list of (day, target), not {label(given)}", hint=hint)
    for pair in given:
        if isinstance(pair, str) or not isinstance(pair, Sequence) or len(pair) != 2:
            raise ModelError(f"`{name}` takes pairs of a day and a target, not {label(pair)}", hint=hint)
        target = game.timeline.target_at(label(pair[1])) if game.timeline else None
        targets[whole(f"a day of {name}", pair[0], 1, days)].append(
            position("target", pair[1], game.targets) if target is None else target
        )
    return targets


def _overridden(
    solved: Solved, round_: int, lottery: Lottery, override: Override, day: int, effort: Effort
) -> tuple[Drawer, dict[str, Any]]:
    game, usual = solved.game, solved.verdict.means[round_]
    if clash := sorted({*override.forced} & {*override.forbidden}):
        raise ModelError(f"on day {day}, {game.targets[clash[0]]} is both forced and forbidden")
    complying = _complying(game, lottery, override)
    special = complying or _afresh(game, override, day, effort)
    believed = solved.rounds.believed(solved.covers)[round_]
    value, seen = round_value(game, believed, usual), special.means[: game.size]
    losses = {
        "loss": value - round_value(game, seen, special.means),
        "loss_unnoticed": value - round_value(game, believed, special.means),
    }
    return Drawer(game, special), {
        **{key: loss * (abs(loss) > 1e-9 * game.scale) for key, loss in losses.items()},
        "solved_afresh": complying is None,
    }


def _complying(game: SecurityGame, lottery: Lottery, override: Override) -> Lottery | None:
    """The part of the lottery that obeys, if there is any."""
    forced, forbidden = list(override.forced), list(override.forbidden)
    if isinstance(game.deployments, int):
        cover = lottery.means.copy()
        if (cover[forced] <= SURE).any() or (cover[forbidden] >= 1 - SURE).any():
            return None
        cover[forced], cover[forbidden] = 1, 0
        if (free := (cover > SURE) & (cover < 1 - SURE)).sum() + (sure := (cover >= 1 - SURE).sum()) < np.floor(
            lottery.means.sum() + 1e-7
        ) or sure > np.ceil(lottery.means.sum() - 1e-7):
            return None
        cover[free] = shifted(cover[free], lottery.means.sum() - sure)
        return Lottery(cover)
    assert lottery.decisions is not None and lottery.chances is not None
    features = game.deployments.evaluate(lottery.decisions).outputs
    obeying = (
        (features[:, forced] > 0).all(axis=1) & (features[:, forbidden] <= 0).all(axis=1) & (lottery.chances > 1e-9)
    )
    if not obeying.any():
        return None
    chances = lottery.chances[obeying] / lottery.chances[obeying].sum()
    return Lottery(chances @ features[obeying], chances, lottery.decisions[obeying])


def _afresh(game: SecurityGame, override: Override, day: int, effort: Effort) -> Lottery:
    """The best lottery that protects the forced targets as well as any deployment can. One day has no averages."""
    from gamedsl.solvers.security.start import fullest

    forced, forbidden = np.array(override.forced, int), np.array(override.forbidden, int)
    levels = fullest(game, forced, effort)
    rows = Rows.stacked(
        [
            Rows.of(Affine.of(forced) - np.maximum(levels, 1e-6), lower=0, origin=0),
            Rows.of(Affine.of(forbidden), upper=0, origin=0),
        ]
    )
    special = replace(game, averages=rows, average_lines=())
    try:
        lottery = checked(special, ONCE, solve_security(special, ONCE, effort)).plan.lotteries[0]
    except ModelError:
        wishes = [
            f"{word} {listing(picked(game.targets, which))}"
            for word, which in (("covers", forced), ("leaves out", forbidden))
            if len(which)
        ]
        raise ModelError(
            f"no deployment was found for day {day} that {' and '.join(wishes)}",
            hint="drop one of that day's overrides",
        ) from None
    if lottery.decisions is None:
        lottery.means[forced], lottery.means[forbidden] = 1, 0
    return _complying(game, lottery, override) or lottery


def _result(
    plan: Result, solved: Solved, draws: list[np.ndarray], losses: dict[int, dict[str, Any]], crs: Any
) -> Result:
    game, space = solved.game, solved.game.deployments
    if isinstance(space, int):
        posts, decisions = draws, [dict[str, Any]() for _ in draws]
        covered = [picked(game.targets, each) for each in posts]
    else:
        features, violations = space.evaluate(np.array(draws))
        assert not violations.any()
        posts, decisions = [np.flatnonzero(row[: game.size] > 0) for row in features], list(map(space.plain, draws))
        covered = [covered_in(game, row[: game.size]) for row in features]
    days = [
        {"day": day, "covered": names, "decision": decision, **losses.get(day, {})}
        for day, (names, decision) in enumerate(zip(covered, decisions), 1)
    ]
    value = solved.verdict.value - sum(each["loss"] for each in losses.values()) / len(days)
    files, remark = roster_files(game, draws, posts, crs)

    def tables() -> list[Table]:
        rows = [(each["day"], described(each["decision"]) or ", ".join(each["covered"])) for each in days]
        changed = [(day, *each.values()) for day, each in losses.items()]
        headings = ("day", "loss if the attacker knows", "loss if not", "solved afresh")
        return [Table("Days", ("day", "deployment"), rows), *[Table("Overrides", headings, changed)] * bool(changed)]

    def picture(title: str) -> Any:
        from gamedsl.plots.security import draw_roster

        return draw_roster(title, game, posts)

    proof = (None, None) if losses else (plan.bounds, plan.gap)
    status = "estimate" if losses else plan.status
    notes = [SECRET, *[remark] * bool(remark)]
    return Result(
        status,
        value,
        *proof,
        details={"days": days},
        notes=notes,
        tables=tables,
        picture=partial(picture, plan.model),
        files=files,
        model=plan.model,
    )
