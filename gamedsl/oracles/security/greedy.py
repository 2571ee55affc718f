"""Good picks of 0/1 columns under limits, by several noisy greedy runs side by side."""

import numpy as np

from gamedsl.forms.encoding import DOMAIN, Encoding
from gamedsl.forms.sparse import Sparse
from gamedsl.oracles.security.routes import limits_of

RUNS = 16
NOISE = 0.15


class Greedy:
    def __init__(self, encoding: Encoding) -> None:
        assert encoding.steps is not None
        self.steps, self.size = encoding.steps, encoding.spelled
        self.counts = self.steps.counts.matrix(self.size).scipy.T.tocsr()
        self.members = (self.counts != 0).astype(float)
        limits = limits_of(encoding)
        limits = limits.only(limits.weights > 0)
        choices = encoding.rows.where(encoding.rows.origin == DOMAIN).values  # each takes exactly one column
        both = type(limits).stacked([limits, choices - 1])
        self.room, self.use = -both.constant, both.matrix(self.size).scipy.T.tocsr()
        self.needed = np.isin(np.arange(self.size), choices.columns)
        gates = np.arange(len(self.steps.count))
        self.gates = Sparse.from_entries(
            self.steps.count, gates, np.ones(len(gates)), (len(self.steps.counts), len(gates))
        ).scipy

    @staticmethod
    def applies(encoding: Encoding) -> bool:
        own = slice(encoding.spelled)
        binary = (encoding.lower[own] == 0) & (encoding.upper[own] == 1) & encoding.integer[own]
        return encoding.steps is not None and not encoding.flows and bool(binary.all()) and encoding.spelled > 0

    def propose(self, costs: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        runs = np.arange(RUNS)
        noise = 1 + NOISE * np.linspace(0, 1, RUNS) ** 2 * rng.standard_normal((self.size, RUNS))
        taken, barred = np.zeros((2, self.size, RUNS), bool)
        room, counts = np.tile(self.room[:, None], RUNS), np.tile(self.steps.counts.constant[:, None], RUNS)
        users = np.repeat(np.arange(self.size), np.diff(self.use.indptr))
        while True:
            entries, over = np.nonzero(self.use.data[:, None] > room[self.use.indices] + 1e-9)
            barred[users[entries], over] = True
            missing = self.steps.level[:, None] - counts[self.steps.count]
            opening = self.gates @ (costs[self.size :, None] * ((missing > 0) & (missing <= 1)))
            gains = (costs[: self.size, None] + self.members @ opening) * noise
            gains[barred | taken | ((gains < 0) & ~self.needed[:, None])] = -np.inf
            picks = gains.argmax(axis=0)
            if not (going := gains[picks, runs] > -np.inf).any():
                return list(taken.T.astype(float))
            picked = np.zeros((self.size, RUNS))
            picked[picks[going], runs[going]] = 1
            taken |= picked > 0
            room -= self.use.T @ picked
            counts += self.counts.T @ picked
