"""Where jobs run. A job is a picklable function of no arguments that carries its own seed."""

from collections.abc import Callable, Sequence
from typing import TypeVar

Answer = TypeVar("Answer")


def run_jobs(jobs: Sequence[Callable[[], Answer]]) -> list[Answer]:
    """The answers, in the order of the jobs."""
    return [job() for job in jobs]
