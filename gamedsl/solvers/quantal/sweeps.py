"""Alternating proximal replies, forward and backward, for many small matrices (Ling, Fang and Kolter 2019).

Each player in turn moves its scores part of the way to what the other's strategy gives. Where payoffs are a few times
the temperature this takes a dozen sweeps, each far cheaper than a Newton step. The same sweeps with the replies
linearised solve the adjoint system. Games go through in lanes, so that the innermost loops are vector instructions.
"""

import numpy as np

from gamedsl.kernels import Kernel, inner

LANES = 32  # loops take it from their arrays: as a constant it gets them unrolled and not vectorised
MOST_SWEEPS = 50
STIFFEST = 16.0  # the largest payoff that is tried


@Kernel
def sweep(
    payoffs: np.ndarray, plans: np.ndarray, gradients: np.ndarray, accuracy: float
) -> tuple[np.ndarray, np.ndarray]:
    """Both players' strategies side by side, and the games that settled.

    Given those `plans` and a loss's `gradients` in them, it gives the loss's gradients in the scores instead.
    """
    games, height, width = payoffs.shape
    backward, sides = len(plans) > 0, height + width
    answers, settled = np.empty((games, sides)), np.empty(games, np.bool_)
    entries, vectors, lanes = np.zeros((height * width, LANES)), np.zeros((5, sides, LANES)), np.zeros((4, LANES))
    scores, replies, plan, gradient, target = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4]
    pace, enough, error, total = lanes[0], lanes[1], lanes[2], lanes[3]
    for first in range(0, games, LANES):
        used = min(LANES, games - first)
        _load(payoffs[first : first + used].reshape(used, -1), entries)
        if backward:
            _load(plans[first : first + used], plan)
            _load(gradients[first : first + used], gradient)
        _plan_sweeps(entries, plan, gradient, backward, accuracy, pace, enough)
        scores[:] = 0.0
        for step in range(MOST_SWEEPS):
            error[:] = 0.0
            for start, end in ((0, height), (height, sides)):
                if step or start:
                    _products(entries, replies, height, start == 0, target)
                    _approach(scores, target, -1.0 if backward else 1.0, pace, start, end, error)
                if backward:
                    _linear_reply(scores, gradient, plan, replies, start, end, total)
                else:
                    _logit_reply(scores, replies, start, end, total)
            waiting = step == 0
            for lane in range(used):
                settled[first + lane] = error[lane] <= enough[lane] and pace[lane] > 0
                waiting |= error[lane] > enough[lane] and pace[lane] > 0
            if not waiting:
                break
        for lane in range(used):
            for side in range(sides):
                answers[first + lane, side] = replies[side, lane]
    return answers, settled


@inner
def _load(rows: np.ndarray, columns: np.ndarray) -> None:
    for lane in range(len(rows)):
        for at in range(rows.shape[1]):
            columns[at, lane] = rows[lane, at]


@inner
def _plan_sweeps(
    entries: np.ndarray,
    plan: np.ndarray,
    gradient: np.ndarray,
    backward: bool,
    accuracy: float,
    pace: np.ndarray,
    enough: np.ndarray,
) -> None:
    """The share of the way that each game moves, 0 if it is too stiff, and the error at which it stops."""
    pace[:], enough[:] = 0.0, 0.0
    for at in range(len(entries)):
        for lane in range(len(pace)):
            pace[lane] = max(pace[lane], abs(entries[at, lane]))
    for side in range(len(plan)):
        for lane in range(len(pace)):
            enough[lane] = max(enough[lane], abs(plan[side, lane] * gradient[side, lane]))
    for lane in range(len(pace)):
        pace[lane] = 1 / (1 + pace[lane] ** 2 / 70) if pace[lane] <= STIFFEST else 0.0
        enough[lane] = accuracy * (enough[lane] if backward else 1.0)


@inner
def _products(entries: np.ndarray, replies: np.ndarray, height: int, rows: bool, target: np.ndarray) -> None:
    """What each action of one player earns against the other's reply."""
    width = len(replies) - height
    owns, others, stride = (height, width, 1) if rows else (width, height, width)
    theirs = replies[height:] if rows else replies[:height]
    for own in range(owns):
        sums, first = target[own if rows else height + own], own * width if rows else own
        for lane in range(len(sums)):
            sums[lane] = entries[first, lane] * theirs[0, lane] * (others % 2)
        for other in range(others % 2, others, 2):  # two at a time halves the stores
            at = first + other * stride
            for lane in range(len(sums)):
                sums[lane] += (
                    entries[at, lane] * theirs[other, lane] + entries[at + stride, lane] * theirs[other + 1, lane]
                )


@inner
def _approach(
    scores: np.ndarray, target: np.ndarray, sign: float, pace: np.ndarray, start: int, end: int, error: np.ndarray
) -> None:
    sign = -sign if start else sign
    for side in range(start, end):
        for lane in range(len(pace)):
            gap = sign * target[side, lane] - scores[side, lane]
            scores[side, lane] += pace[lane] * gap
            error[lane] = max(error[lane], abs(gap))


@inner
def _logit_reply(scores: np.ndarray, replies: np.ndarray, start: int, end: int, total: np.ndarray) -> None:
    total[:] = 0.0
    for side in range(start, end):
        for lane in range(len(total)):
            replies[side, lane] = _exp(scores[side, lane])
        for lane in range(len(total)):
            total[lane] += replies[side, lane]
    for lane in range(len(total)):
        total[lane] = 1 / total[lane]
    for side in range(start, end):
        for lane in range(len(total)):
            replies[side, lane] *= total[lane]


@inner
def _linear_reply(
    scores: np.ndarray,
    gradient: np.ndarray,
    plan: np.ndarray,
    replies: np.ndarray,
    start: int,
    end: int,
    mean: np.ndarray,
) -> None:
    mean[:] = 0.0
    for side in range(start, end):
        for lane in range(len(mean)):
            mean[lane] += plan[side, lane] * (gradient[side, lane] + scores[side, lane])
    for side in range(start, end):
        for lane in range(len(mean)):
            replies[side, lane] = plan[side, lane] * (gradient[side, lane] + scores[side, lane] - mean[lane])


@inner
def _exp(x: float) -> float:
    """To 13 digits up to STIFFEST, by a series and squaring, which vectorise where the library's call does not."""
    x /= 256
    tail = 1 / 120 + x * (1 / 720 + x * (1 / 5040 + x * (1 / 40320)))
    power = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * tail))))
    for _ in range(8):
        power *= power
    return power
