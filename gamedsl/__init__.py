"""A modelling language for strategic decisions. Names load when first used, so that importing costs nothing."""

from importlib import import_module
from typing import Any

from gamedsl.diagnostics import ModelError

__all__ = ["ModelError"]

_HOMES = {
    "load": "queries.files",
    "parse": "queries.files",
    "Result": "queries.result",
}


def __getattr__(name: str) -> Any:
    from gamedsl.registry import QUERIES

    if name in _HOMES:
        return getattr(import_module(f"gamedsl.{_HOMES[name]}"), name)
    if name in QUERIES:
        from functools import partial

        from gamedsl.queries.dispatch import ask

        return partial(ask, name)
    raise AttributeError(f"module 'gamedsl' has no attribute {name!r}")
