"""What every query returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

Status = Literal["optimal", "bounded", "estimate"]


@dataclass(frozen=True)
class Table:
    """Rows for people. Cells are text or numbers; `rows` may be long and lazy, and is then shown in part."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]


@dataclass(eq=False)
class Result:
    """An answer with its proof. The keys of `details` and `objects` read as attributes."""

    status: Status
    value: Any = None
    bounds: tuple[float, float] | None = None
    gap: float | None = None
    error: float | None = None  # the standard error of an estimate
    # The query's own keys, as plain data in the user's names. A value may be a function, called when first read.
    details: dict[str, Any] = field(default_factory=dict)
    # What only Python reads, such as `policy`.
    objects: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # the answer and its proof in plain sentences
    tables: Callable[[], Sequence[Table]] = tuple
    picture: Callable[[], Any] | None = None  # draws a matplotlib Figure
    files: Mapping[str, Callable[[Path], None]] = field(default_factory=dict)  # writers by file name, for --out
    stands_for: Any = None  # the model that later queries get in its place
    # The dispatcher fills in the rest.
    query: str = ""
    model: str = ""
    method: str = ""
    seconds: float = 0.0
    seed: int | None = None
    interrupted: bool = False
    passed_over: list[tuple[str, str]] = field(default_factory=list)  # methods tried before, and why they declined

    def __getattr__(self, name: str) -> Any:
        details, objects = self.__dict__.get("details", {}), self.__dict__.get("objects", {})
        if name in details:
            if callable(details[name]):
                details[name] = details[name]()
            return details[name]
        if name in objects:
            return objects[name]
        raise AttributeError(f"this result has no `{name}`")

    def to_dict(self) -> dict[str, Any]:
        common = ("query", "model", "method", "seconds", "seed", "status", "value", "bounds", "gap", "error")
        return {key: value for key in (*common, *self.details) if (value := getattr(self, key)) is not None}
