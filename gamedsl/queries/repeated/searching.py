"""What `evolve` and `optimize` share: the genetic algorithm's arguments, and a search's history as a result."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from gamedsl.queries.arguments import number, position, whole
from gamedsl.queries.policy import Policy
from gamedsl.queries.repeated.printing import text_files
from gamedsl.queries.result import Result, Table
from gamedsl.solvers.search.genetic import Breeding
from gamedsl.solvers.search.ledger import Outcome

WORDS = {"selection": ("tournament", "roulette", "sigma"), "recombination": ("uniform", "one_point")}
RATES = ("crossover", "mutation")
LEAST = {"population": 2, "generations": 1, "tournament_size": 1, "patience": 1, "islands": 1, "migration": 1}
SHOWN_RECORDS = 10
SHOWN_GENES = 200


def breeding_of(defaults: Breeding, given: Mapping[str, Any]) -> Breeding:
    settings: dict[str, Any] = {
        name: whole(name, given[name], low, 10**9) for name, low in LEAST.items() if name in given
    }
    settings |= {name: number(name, given[name], 0, 1) for name in RATES if name in given}
    settings |= {name: words[position(name, given[name], words)] for name, words in WORDS.items() if name in given}
    if "restarts" in given:
        settings["restarts"] = restarts_of(given["restarts"])
    size, elite = settings.get("population", defaults.population), given.get("elitism")
    elite = min(defaults.elitism, size - 1) if elite is None else int(elite) if isinstance(elite, bool) else elite
    return replace(defaults, **settings, elitism=whole("elitism", elite, 0, size - 1))


def restarts_of(value: Any) -> float:
    """`true` is as many as the budget allows."""
    return math.inf if value is True else 0 if value is False else whole("restarts", value)


def search_result(
    title: str, outcome: Outcome, value: float, best: Any, label: str, unit: str = "generation", sign: int = 1
) -> Result:
    """`sign` is -1 where the search climbed the negative of what is reported."""
    rows = [(at + 1, count, sign * top, sign * mean) for at, (count, top, mean) in enumerate(outcome.history)]
    columns = (unit, "evaluations", "best", "mean")
    shown = [rows[at] for at in sorted({(len(rows) - 1) * part // SHOWN_RECORDS for part in range(SHOWN_RECORDS + 1)})]

    def picture() -> Any:
        from gamedsl.plots.repeated import draw_history

        places, counts, bests, means = zip(*rows)
        axis = (unit, places) if unit == "generation" else ("evaluations", counts)
        return draw_history(title, *axis, bests, means, label)

    return Result(
        "estimate",
        value,
        details={
            "best": best,
            "history": [dict(zip(columns, row)) for row in rows],
            "evaluations": outcome.evaluations,
            "found_at": outcome.best.evaluation,
            "restarts": outcome.restarts,
        },
        tables=lambda: [Table("Progress", columns, [["" if x != x else x for x in row] for row in shown])],
        picture=picture,
    )


def with_strategy(result: Result, policy: Policy, genes: int, text: Callable[[], str]) -> Result:
    """Makes the result a player for later queries, and adds its text, which is shown if it is short."""
    text = cache(text)
    result.details |= {"genes": genes, "strategy": text}
    result.objects["policy"], result.files = policy, text_files("strategy.game", text)
    short = genes <= SHOWN_GENES
    result.notes.append(
        text() if short else f"Its {genes:,} genes are written as a `strategy` in the key `strategy`, and by --out."
    )
    return result
