"""A modelling language for strategic decisions. Names load when first used, so that importing costs nothing."""

from importlib import import_module
from typing import Any

from gamedsl.diagnostics import ModelError

_HOMES = {
    "load": "queries.files",
    "parse": "queries.files",
    "File": "queries.files",
    "Model": "queries.model",
    "Result": "queries.result",
    "Policy": "queries.policy",
    "to_gymnasium": "interop.gym",
    "to_pettingzoo": "interop.zoo",
    "game": "queries.arrays",
    "mdp": "queries.arrays",
    "compile": "queries.compile",
    "load_result": "queries.saved",
    "sweep": "queries.sweeps.sweep",
    "write_report": "report.page",
    "load_ipython_extension": "notebook.magic",
}


def __getattr__(name: str) -> Any:
    from gamedsl.registry import QUERIES

    if name in _HOMES:
        globals()[name] = getattr(import_module(f"gamedsl.{_HOMES[name]}"), name)
    elif name in QUERIES:
        globals()[name] = import_module("gamedsl.queries.public").query_function(name)
    elif name == "__all__":
        return [ModelError.__name__, *_HOMES, *QUERIES]
    else:
        raise AttributeError(f"module 'gamedsl' has no attribute {name!r}")
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__getattr__("__all__"))
