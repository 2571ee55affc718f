"""The one executor: it compiles the IR to NumPy source that works on all paths at once, and runs it."""

from gamedsl.executor.emit_expressions import evaluate
from gamedsl.executor.paths import Ends, run

__all__ = ["Ends", "evaluate", "run"]
