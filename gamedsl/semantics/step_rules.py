"""The rules of a step: players choose first, at once, and from options that rest only on what they see."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gamedsl.diagnostics import ModelError
from gamedsl.executor.explanations import twice
from gamedsl.executor.liveness import reads
from gamedsl.ir import statements as ir
from gamedsl.ir.conversion import member_labels
from gamedsl.ir.domains import Domain
from gamedsl.ir.expressions import Variable
from gamedsl.ir.models import Declared
from gamedsl.ir.statements import players_named

Sources = frozenset[ir.Choose | Declared]


def with_announcement(body: ir.Block) -> ir.Block:
    """Open choices are told to everyone once all have chosen."""
    choosing = [at for at, each in enumerate(body) if any(isinstance(s, ir.Choose) for s in ir.statements_in((each,)))]
    if not any(isinstance(each, ir.Choose) and each.told == "later" for each in ir.statements_in(body)):
        return body
    return (*body[: choosing[-1] + 1], ir.Announce(), *body[choosing[-1] + 1 :])


class StepRules:
    """Follows which picks and state variables each variable, and each path, rests on."""

    def __init__(self, states: Sequence[Declared], players: Domain, hidden: bool) -> None:
        self.players, self.hidden = players, hidden
        self.sources: dict[Variable, Sources] = {state.variable: frozenset([state]) for state in states}
        self.stopped_on: Sources = frozenset()

    def check(
        self, block: ir.Block, control: Sources = frozenset(), event: ir.Statement | None = None
    ) -> ir.Statement | None:
        """Gives a draw or an observation that some path through the block has met, if any has."""
        for statement in block:
            rests_on = control.union(*(self.sources.get(variable, ()) for variable in reads(statement)))
            match statement:
                case ir.Assign(variable, positions):
                    kept = self.sources.get(variable, frozenset()) if positions or control else frozenset()
                    self.sources[variable] = kept | rests_on
                case ir.Choose(variable):
                    self._choice(statement, rests_on | self.stopped_on, event)
                    self.sources[variable] = frozenset([statement])
                case ir.Draw() | ir.DrawReal() | ir.Observe():
                    event = statement
                case ir.Stop():
                    self.stopped_on |= frozenset(source for source in control if isinstance(source, ir.Choose))
                    return None
                case ir.If(_, blocks):
                    event = next(filter(None, [self.check(each, rests_on, event) for each in blocks]), None)
                case ir.For(_, body) | ir.While(_, body):
                    for _ in range(2):  # the second round sees what the first one set
                        event = self.check(body, rests_on, event) or event
        return event

    def _choice(self, choice: ir.Choose, rests_on: Sources, event: ir.Statement | None) -> None:
        if event is not None:
            what = "an `observe`" if isinstance(event, ir.Observe) else "a draw"
            line = event.span.line if event.span else "?"
            hint = "put the choices first; keep what must be known by then in the state, drawn a step earlier"
            raise ModelError(f"this choice can come after {what}, on line {line}", choice.span, hint)
        choosers = players_named(choice.player)
        for source in sorted(rests_on, key=lambda each: each.span.line if each.span else 0):
            if isinstance(source, ir.Choose):
                if len(choosers) == 1 and players_named(source.player) == choosers:
                    raise twice(choice)
                hint = "players choose at the same time; for turns, keep whose turn it is in the state"
                raise ModelError(
                    f"this choice rests on `{source.name}`, another pick of the same step", choice.span, hint
                )
            if self.hidden and set(choosers).isdisjoint(source.seen_by):
                name, player = source.variable.name, member_labels(self.players, np.array(choosers[:1]))[0]
                hint = f"if {player} sees it, end its `state` line with `by {player}`; else give a bad pick a penalty"
                raise ModelError(f"this choice rests on `{name}`, which {player} cannot see", choice.span, hint)
