"""Models from NumPy arrays."""

from collections.abc import Sequence
from fractions import Fraction
from numbers import Rational
from typing import Any

import numpy as np

from gamedsl.diagnostics import ModelError
from gamedsl.forms.labels import Labels, numbered
from gamedsl.forms.markov import MarkovModel
from gamedsl.forms.normal import NormalForm
from gamedsl.forms.sparse import Sparse, offsets
from gamedsl.queries.arguments import number, whole
from gamedsl.queries.model import FormModel

SUM_TOLERANCE = 1e-5  # chances that add up this nearly are scaled to 1


def game(
    *payoffs: Any, players: Sequence[str] | None = None, actions: Sequence[Sequence[str]] | None = None
) -> FormModel:
    """A game from one array per player, each indexed by all players' actions in order. One matrix alone is zero-sum.

    Unless they are named, the players are P1, P2, ... and their actions are numbered from 0.
    """
    arrays = [_numbers(f"payoff array {position}", array) for position, array in enumerate(payoffs, 1)]
    zero_sum = len(arrays) == 1 and arrays[0].ndim == 2
    count = 2 if zero_sum else len(arrays)
    if not arrays or any(array.shape != arrays[0].shape or array.ndim != count or not array.size for array in arrays):
        raise ModelError(
            f"the payoffs have the shapes {[array.shape for array in arrays]}",
            hint="give one array per player, all of one shape, with an axis for each player",
        )
    stacked = np.empty((count, *arrays[0].shape))
    for player, array in enumerate(arrays):
        stacked[player] = array
    _require_finite("payoffs", stacked[: len(arrays)])
    if zero_sum:
        np.subtract(0.0, stacked[0], out=stacked[1])
    names = tuple(_labels("players", [f"P{p + 1}" for p in range(count)] if players is None else players, count))
    if actions is not None and len(actions) != count:
        raise ModelError(f"`actions` needs a list of names for each of the {count} players")
    labels = tuple(map(_labels, ["actions"] * count, [None] * count if actions is None else actions, stacked.shape[1:]))
    # Whole numbers and fractions may hold more than their floats do.
    written = [
        stacked[p] if given is arrays[p] or hasattr(given, "toarray") else np.array(given)
        for p, given in enumerate(payoffs)
    ]

    def exact() -> NormalForm:
        fractions = [np.frompyfunc(_fraction, 1, 1)(array) for array in written]
        return NormalForm(names, labels, np.stack([fractions[0], -fractions[0]] if zero_sum else fractions))

    return FormModel(NormalForm(names, labels, stacked), "Game", exact)


def mdp(
    P: Any,
    R: Any,
    discount: float = 1.0,
    start: Any = None,
    horizon: int | None = None,
    *,
    states: Sequence[str] | None = None,
    actions: Sequence[str] | None = None,
) -> FormModel:
    """An MDP from `P[action][state, next state]`, dense or sparse, and `R[state, action]`.

    A reward of `-inf` forbids that action there. `start` is a state's position or a chance per state, else uniform.
    """
    rewards = _numbers("R", R)
    if rewards.ndim != 2 or not rewards.size:
        raise ModelError(f"R has the shape {rewards.shape}", hint="give R[state, action]")
    size, width = rewards.shape
    allowed = rewards != -np.inf
    if allowed.all():
        first_choice = np.arange(0, size * width + 1, width)
        choices = np.arange(size * width)
    else:
        first_choice, choices = offsets(allowed.sum(axis=1)), np.flatnonzero(allowed)
        rewards = np.where(allowed, rewards, 0.0)
        for state in np.flatnonzero(~allowed.any(axis=1))[:1]:
            raise ModelError(f"R forbids every action in state {state}")
    _require_finite("R", rewards)
    action = np.tile(np.arange(width, dtype=np.int32), size)[choices]
    state = np.repeat(np.arange(size), np.diff(first_choice))
    form = MarkovModel(
        players=("agent",),
        states=_labels("states", states, size),
        actions=(_labels("actions", actions, width),),
        start=_start(start, size),
        first_choice=first_choice,
        choice_actions=action[:, None],
        transitions=_stochastic(_rows(P, size, width, state, action), state, action),
        rewards=rewards.ravel()[choices][:, None],
        discount=number("discount", discount, 0, 1),
        horizon=None if horizon is None else whole("horizon", horizon),
    )
    return FormModel(form, "MDP")


def _rows(P: Any, size: int, width: int, state: np.ndarray, action: np.ndarray) -> Sparse:
    """The row of P for each choice."""
    listed = isinstance(P, Sequence) or (isinstance(P, np.ndarray) and P.ndim > 0)
    matrices = [m if hasattr(m, "tocsr") else _numbers("P", m) for m in P] if listed else []
    if len(matrices) != width or any(matrix.shape != (size, size) for matrix in matrices):
        message = f"R has {size} states and {width} actions, so P must be {width} matrices of {size} by {size}"
        raise ModelError(message, hint="give P[action][state, next state] and R[state, action]")
    if any(hasattr(matrix, "tocsr") for matrix in matrices):
        from scipy.sparse import csr_array, vstack

        rows = vstack([csr_array(m, dtype=float) for m in matrices], "csr")[action.astype(np.int64) * size + state]
        if not rows.data.all():
            rows.eliminate_zeros()
        return Sparse(rows.indptr, rows.indices, rows.data, size)
    dense = np.stack(matrices)[action, state]
    filled = dense != 0
    return Sparse(offsets(filled.sum(axis=1)), filled.nonzero()[1].astype(np.int32), dense[filled], size)


def _stochastic(rows: Sparse, state: np.ndarray, action: np.ndarray) -> Sparse:
    lengths = np.diff(rows.indptr)
    if not lengths.all():
        choice, fault = lengths.argmin(), "adds up to 0"
    elif not rows.data.min() >= 0:
        entry = np.argmin(rows.data >= 0)
        choice, fault = rows.rows[entry], f"holds {rows.data[entry]:g}"
    else:
        sums = np.add.reduceat(rows.data, rows.indptr[:-1])
        choice = np.abs(sums - 1).argmax()
        if (excess := abs(sums[choice] - 1)) <= SUM_TOLERANCE:
            if excess > 1e-14:
                rows.data[:] /= np.repeat(sums, lengths)
            return rows
        fault = f"adds up to {sums[choice]:.9g}"
    raise ModelError(f"P[{action[choice]}][{state[choice]}] {fault}", hint="each row must be chances that add up to 1")


def _start(start: Any, size: int) -> np.ndarray:
    if start is None:
        return np.full(size, 1 / size)
    if np.isscalar(start):
        return (np.arange(size) == whole("start", start, 0, size - 1)).astype(float)
    chances = _numbers("start", start)
    if chances.shape != (size,) or not chances.min() >= 0 or abs(chances.sum() - 1) > SUM_TOLERANCE:
        raise ModelError(f"`start` must be a state's position, or {size} chances that add up to 1")
    return chances / chances.sum()


def _numbers(name: str, given: Any) -> np.ndarray:
    try:
        array = np.asarray(given.toarray() if hasattr(given, "toarray") else given)
        if array.dtype.kind in "biufO":
            return array.astype(float, copy=False)
    except (TypeError, ValueError, OverflowError):
        pass
    raise ModelError(f"{name} must be an array of real numbers, with rows of equal length")


def _require_finite(name: str, array: np.ndarray) -> None:
    if not (finite := np.isfinite(array)).all():
        at = np.unravel_index(finite.argmin(), array.shape)
        raise ModelError(f"{name}{[int(i) for i in at]} is {array[at]}", hint="give finite numbers")


def _labels(noun: str, given: Sequence[str] | None, size: int) -> Labels:
    if given is None:
        return numbered(size)
    labels = [str(name) for name in given]
    if not len(labels) == len(set(labels)) == size:
        raise ModelError(f"`{noun}` needs {size} different names")
    return labels


def _fraction(value: Any) -> Fraction:
    """A float stands for the shortest decimal that gives it, so 0.1 is a tenth."""
    return Fraction(value) if isinstance(value, Rational) else Fraction(repr(float(value)))
