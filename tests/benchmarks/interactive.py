"""Nested beliefs beside plain recursion, since no package solves them."""

import gamedsl
from gamedsl.queries.interactive.gathering import Gathering
from tests.benchmarks.harness import Row, benchmark, timed
from tests.interactive import reference

TEXT = "import std.two_tigers"


def planned(name, horizon):
    return gamedsl.plan(getattr(gamedsl.parse(TEXT), name), horizon=horizon)


@benchmark(
    "interactive",
    "exact tiger, {}, horizon {}",
    each=[("Wary", 10), ("Unsure", 10), ("Shrewd", 6), ("Shrewd", 9)],
)
def long_horizon(name, horizon):
    seconds, result = timed(lambda: planned(name, horizon), repeat=2)
    return Row(seconds, seconds=10, megabytes=2000, met=result.status == "optimal", note=f"level {result.level}")


@benchmark("interactive", "exact tiger, {}, horizon {}, beside recursion", each=[("Wary", 7), ("Shrewd", 6)])
def beside_recursion(name, horizon):
    """The recursion remembers each belief that it has solved, and is handed the model already listed."""
    ours, result = timed(lambda: planned(name, horizon))
    belief = getattr(gamedsl.parse(TEXT), name)
    agent = reference.agent_of(Gathering([belief]).model(belief, horizon, 1.0)[0])
    theirs, value = timed(lambda: reference.value(agent, horizon), repeat=1, warm=False)
    reference.forget()
    return Row(ours, theirs, peer="plain recursion", target=50, agree=abs(value - result.value) < 1e-8)
