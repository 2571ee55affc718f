"""`optimize`: the best decision of a problem, proven by a program or by listing, or searched for."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from gamedsl.diagnostics import ModelError
from gamedsl.effort import Effort, Errand
from gamedsl.forms.decisions import NotLinear, Orders
from gamedsl.forms.encoding import Encoding
from gamedsl.forms.genome import Order
from gamedsl.ir.values import label
from gamedsl.linear import Program
from gamedsl.lowering.decisions.problem import lower_bottleneck, lower_problem
from gamedsl.queries.arguments import number, whole
from gamedsl.queries.programs import offers
from gamedsl.queries.result import Result, Table
from gamedsl.queries.scripted import ScriptedModel
from gamedsl.queries.search.arguments import breeding_of, restarts_of
from gamedsl.queries.search.results import search_result
from gamedsl.registry import NotApplicable
from gamedsl.solvers.search import annealing as annealer
from gamedsl.solvers.search import climbing
from gamedsl.solvers.search.decisions import Search
from gamedsl.solvers.search.genetic import Breeding, breed
from gamedsl.solvers.search.ledger import Outcome
from gamedsl.solvers.search.moves import Neighbourhood

MOST_LISTED = 500_000
BATCH = 2**13
ANNEALING_RUNS = 8
DIGITS = 1e-7


def _search(model: ScriptedModel) -> Search:
    problem = model.ir()
    return Search(lower_problem(problem), 1 if problem.maximize else -1, lower_bottleneck(problem))


def _encoding(search: Search) -> Encoding:
    if isinstance(encoding := search.space.encoding, NotLinear):
        raise NotApplicable(f"the problem is not linear: {encoding}")
    return encoding


def _program(model: ScriptedModel) -> Program:
    search = _search(model)
    return _encoding(search).program(np.ones(1), search.sign > 0)


@offers(_program)
def milp(model: ScriptedModel, effort: Effort, *, solver: Any = None) -> Result:
    search = _search(model)
    encoding = _encoding(search)
    program = encoding.program(np.ones(1), search.sign > 0)
    scale = min(1.0, float(np.abs(program.costs).max(initial=0))) or 1.0
    solution = program.solve(
        Errand(effort.open_ended(), share=0.85), solver, gap=effort.tolerance_or(DIGITS * scale) / 2
    )
    if solution.status == "infeasible":
        from gamedsl.oracles.conflicts import conflict_error

        raise conflict_error(search.space, effort)
    decisions = [encoding.decode(solution.values)] if solution.feasible else []
    if solution.status == "stopped":  # a search often finds better than a program that ran out of time
        outcome = annealer.anneal(*_common(search, effort), _budget(search, None), ANNEALING_RUNS)
        decisions.append(search.decisions(outcome.best.genes[None])[0])
    if not decisions:
        raise NotApplicable(f"the program gave no decision ({solution.reason or solution.status})")
    merit = _merit(search, np.array(decisions))
    if merit.max() == -np.inf:
        raise NotApplicable("the program's decision breaks a rule when the model is run on it")
    decision, value = decisions[merit.argmax()], search.sign * float(merit.max()) + 0.0
    gap = search.sign * (solution.bound - value)
    if gap < -10 * DIGITS * max(scale, abs(value)):
        raise NotApplicable("the program's bound is passed when the model is run on its decision")
    gap, tolerance = max(gap, 0.0), effort.tolerance_or(DIGITS * max(scale, abs(value)))
    note = "The value is that of the model run on this decision, and the bound is a mixed-integer program's."
    return _proven(search, decision, value, gap, gap <= tolerance, note)


def _merit(search: Search, decisions: np.ndarray) -> np.ndarray:
    scores = search.space.evaluate(decisions)
    return np.where(scores.violations.any(axis=1), -np.inf, search.sign * scores.outputs[:, 0])


def few_orders(model: ScriptedModel, effort: Effort) -> Result:
    """A program's bounds on a permutation are so weak that listing a few is quicker."""
    if not any(isinstance(variable.domain, Orders) for variable in _search(model).space.variables):
        raise NotApplicable("it decides no permutation, so a program is tried first")
    return enumeration(model, effort)


def enumeration(model: ScriptedModel, effort: Effort) -> Result:
    search = _search(model)
    if search.space.log_count() > math.log(MOST_LISTED):
        raise NotApplicable(f"there are more than {MOST_LISTED:,} decisions")
    decisions, values = search.space.listed(), []
    for start in range(0, len(decisions), BATCH):
        if start and effort.expired():
            break
        values.append(_merit(search, decisions[start : start + BATCH]))
    merit = np.concatenate(values)
    complete = len(merit) == len(decisions)
    if merit.max() == -np.inf:
        raise _none_found(search, decisions[:BATCH], complete)
    note, gap = f"{len(merit):,} of the {len(decisions):,} decisions were tried.", 0.0 if complete else math.inf
    return _proven(search, decisions[merit.argmax()], search.sign * float(merit.max()) + 0.0, gap, complete, note)


def genetic(model: ScriptedModel, effort: Effort, *, evaluations: Any = None, **given: Any) -> Result:
    search = _search(model)
    budget = _budget(search, evaluations)
    defaults = Breeding(population=min(200, max(budget // 50, 2)), elitism=2)
    if any(isinstance(segment, Order) for segment in search.genome.segments):
        # Uniform crossover tears apart the runs of neighbours that make an order good.
        defaults = replace(defaults, recombination="one_point", crossover=0.5, tournament_size=8, patience=100)
    breeding = breeding_of(defaults, given)
    affordable = max(1, budget // (breeding.population * breeding.islands))
    if "generations" not in given or evaluations is not None:
        breeding = replace(
            breeding, generations=min(affordable, breeding.generations if "generations" in given else affordable)
        )
    return _searched(model, search, breed(search.genome, search, breeding, effort.open_ended()), "generation")


def annealing(
    model: ScriptedModel,
    effort: Effort,
    *,
    evaluations: Any = None,
    restarts: Any = True,
    temperature: Any = None,
    cooling: Any = None,
) -> Result:
    search, restarts = _search(model), restarts_of(restarts)
    budget = _budget(search, evaluations)
    runs = int(min(ANNEALING_RUNS if restarts == math.inf else restarts + 1, budget, 10**5))
    temperature = None if temperature is None else number("temperature", temperature, 1e-300, 1e300)
    cooling = None if cooling is None else number("cooling", cooling, 1e-300, 1)
    return _searched(model, search, annealer.anneal(*_common(search, effort), budget, runs, temperature, cooling))


def tabu(
    model: ScriptedModel,
    effort: Effort,
    *,
    evaluations: Any = None,
    restarts: Any = True,
    tenure: Any = None,
    patience: Any = None,
) -> Result:
    search = _search(model)
    tenure = None if tenure is None else whole("tenure", tenure, 0, 10**9)
    patience = None if patience is None else whole("patience", patience, 1)
    outcome = climbing.tabu(
        *_common(search, effort), _budget(search, evaluations), restarts_of(restarts), tenure, patience
    )
    return _searched(model, search, outcome)


def hill_climbing(model: ScriptedModel, effort: Effort, *, evaluations: Any = None, restarts: Any = True) -> Result:
    search = _search(model)
    return _searched(
        model, search, climbing.climb(*_common(search, effort), _budget(search, evaluations), restarts_of(restarts))
    )


def _common(search: Search, effort: Effort) -> tuple[Any, Search, Neighbourhood, Effort]:
    return search.genome, search, Neighbourhood(search.genome, bool(search.space.rules)), effort.open_ended()


def _budget(search: Search, evaluations: Any) -> int:
    if evaluations is not None:
        return whole("evaluations", evaluations, 2)
    return min(max(5000 * len(search.genome), 20_000), 2_000_000)


def _searched(model: ScriptedModel, search: Search, outcome: Outcome, unit: str = "step") -> Result:
    decision = search.decisions(outcome.best.genes[None])
    if outcome.best.violation:
        raise _none_found(search, decision, False)
    value, best = search.sign * outcome.best.value + 0.0, search.space.plain(decision[0])
    result = search_result(f"{model.name}: search", outcome, value, best, "objective", unit, search.sign)
    progress = result.tables
    result.tables = lambda: [*_decision_tables(best), *progress()]
    result.notes.append(
        f"This is the best of {outcome.evaluations:,} evaluations, in {outcome.restarts + 1:,} runs. "
        "It keeps every rule, but is not proven best."
    )
    return result


def _proven(search: Search, decision: np.ndarray, value: float, gap: float, optimal: bool, note: str) -> Result:
    best = search.space.plain(decision)
    return Result(
        "optimal" if optimal else "bounded",
        value,
        (value, value + gap) if search.sign > 0 else (value - gap, value),
        gap,
        details={"best": best, "history": []},
        notes=[note],
        tables=lambda: _decision_tables(best),
    )


def _none_found(search: Search, decisions: np.ndarray, proven: bool) -> ModelError:
    violations = search.space.evaluate(decisions).violations
    rule = search.space.rules[int(violations[violations.sum(axis=1).argmin()].argmax())]
    if proven:
        return ModelError("no decision keeps all the `always` lines; the nearest breaks this one", rule)
    hint = "there may be none; else allow more `evaluations` or time"
    return ModelError(
        "no decision was found that keeps all the `always` lines; the nearest breaks this one", rule, hint
    )


def _decision_tables(best: dict[str, Any]) -> list[Table]:
    """Of an array of bools only the true entries are shown."""
    single = [(name, _cell(value)) for name, value in best.items() if not isinstance(value, dict)]
    tables = [Table("Decision", ["name", "value"], single)] if single else []
    for name, entries in best.items():
        if isinstance(entries, dict) and all(isinstance(value, bool) for value in entries.values()):
            tables.append(Table(f"Where {name} is true", ["at"], [[key] for key, value in entries.items() if value]))
        elif isinstance(entries, dict):
            tables.append(Table(name, ["at", name], [(key, _cell(value)) for key, value in entries.items()]))
    return tables


def _cell(value: Any) -> Any:
    return label(value) if isinstance(value, list | bool) else value
