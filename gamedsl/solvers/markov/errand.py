"""Part of a query's work, with a tolerance or a share of the time of its own."""

from gamedsl.effort import Effort


class Errand(Effort):
    """It ends when the query does, on an interrupt too. Only one with the query's tolerance tells of its progress."""

    def __init__(self, whole: Effort, tolerance: float | None = None, share: float = 1.0) -> None:
        listener = whole.on_progress if tolerance is None else None
        super().__init__(whole.tolerance if tolerance is None else tolerance, share * whole.remaining(), 0, listener)
        self.whole = whole

    def remaining(self) -> float:
        return min(super().remaining(), self.whole.remaining())
