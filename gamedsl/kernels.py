"""Loops that are sequential by nature. Numba compiles them, but only when the work repays loading it."""

import gc
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from time import monotonic
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

# Loading Numba takes about 0.55 s, in which plain Python does some 2 million array steps.
WORTH_COMPILING = 2_000_000

# Once Numba is there, loading one more kernel from its cache takes about 10 ms.
WORTH_LOADING = 20_000

_unregistered: list[Callable[..., Any]] = []


def inner(function: Function) -> Function:
    """Marks a plain function that kernels call."""
    _unregistered.append(function)
    return function


class Kernel:
    """`@Kernel` on a function of arrays and numbers. Call it as `f.sized(steps)(...)`."""

    _steps_of_all = 0.0
    seconds_compiling = 0.0  # about; by all kernels that were not in the cache
    brief_process = False  # one that is soon over, and so compiles no kernel for little work

    def __init__(self, function: Callable[..., Any]) -> None:
        self.plain = function
        self._plain_steps = 0.0

    def sized(self, steps: float) -> Callable[..., Any]:
        """The faster form for about `steps` scalar operations. Small calls add up, and then get the compiled one."""
        self._plain_steps += steps
        Kernel._steps_of_all += steps
        worth = Kernel._steps_of_all > WORTH_COMPILING and self._plain_steps > WORTH_LOADING
        if worth and self.brief_process and self._plain_steps < WORTH_COMPILING / 2:
            worth = self._is_cached
        return self.compiled if worth else self.plain

    @cached_property
    def compiled(self) -> Callable[..., Any]:
        from numba.extending import register_jitable

        while _unregistered:
            register_jitable(_unregistered.pop())
        self._plain_steps = Kernel._steps_of_all = float("inf")
        return partial(_call, self._dispatcher)

    @cached_property
    def _dispatcher(self) -> Any:
        import numba

        dispatcher = numba.njit(nogil=True, error_model="numpy")(self.plain)
        with suppress(RuntimeError):  # no folder can be written, so each process compiles for itself
            dispatcher.enable_caching()
        return dispatcher

    @cached_property
    def _is_cached(self) -> bool:
        folder, module = self._dispatcher.stats.cache_path, self.plain.__module__.rpartition(".")[2]
        return folder is not None and any(Path(folder).glob(f"{module}.{self.plain.__name__}-*.nbi"))


def _call(dispatcher: Any, *arguments: Any) -> Any:
    try:
        return dispatcher(*arguments) if dispatcher.overloads else _first_call(dispatcher, arguments)
    except OSError:  # the cache's disk is full; the kernel is compiled by now, and has not run yet
        return dispatcher(*arguments)


def _first_call(dispatcher: Any, arguments: tuple[Any, ...]) -> Any:
    """Compiling makes many objects and little garbage, so collecting waits."""
    began, collecting = monotonic(), gc.isenabled()
    gc.disable()
    try:
        return dispatcher(*arguments)
    finally:
        if collecting:
            gc.enable()
        if dispatcher.stats.cache_misses:
            Kernel.seconds_compiling += monotonic() - began
