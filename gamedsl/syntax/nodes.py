"""The syntax tree."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gamedsl.diagnostics import Span


@dataclass(frozen=True, eq=False, slots=True)
class Node:
    """`kind` is a rule of the grammar, or in capitals a token, which has `text`. An absent option is a None child."""

    kind: str
    children: tuple[Any, ...]
    span: Span
    text: str = ""
    offsets: tuple[int, int] = (0, 0)

    def __getitem__(self, index: Any) -> Any:
        return self.children[index]

    @property
    def written(self) -> str:
        return self.span.source.text[slice(*self.offsets)]

    @property
    def word(self) -> str:
        """The text of a token, or of the token that a rule starts with."""
        return self.text or self.children[0].word

    def walk(self) -> Iterator[Node]:
        """This node and all under it, in the order of the text."""
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending.extend(child for child in reversed(node.children) if child is not None)
