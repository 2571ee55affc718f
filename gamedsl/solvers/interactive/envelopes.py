"""Linear bounds on the value of any belief in each stage."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gamedsl.forms.fingerprints import distinct
from gamedsl.forms.interactive import Plan
from gamedsl.forms.stages import Stage, Stages

CHUNK_CELLS = 2**17


def informed_bound(stages: Stages) -> list[np.ndarray]:
    """Per stage (interactive states, actions): the value to an agent who learns each state one step late."""
    bounds = [stages.steps[-1].rewards]
    for stage in reversed(stages.steps[:-1]):
        bound = stage.rewards.copy()
        for block in stage.blocks:
            bound[:, block.action] += stages.discount * (block.matrix @ bounds[-1][block.targets]).max(axis=1)
        bounds.append(bound)
    return bounds[::-1]


@dataclass(frozen=True, eq=False)
class Floor:
    """A whole plan, and the value of each of its nodes in each interactive state."""

    plan: Plan
    vectors: list[np.ndarray]  # per stage (nodes, interactive states)

    def at(self, time: int, beliefs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each belief, the value of the best node and that node's action."""
        node = best_vector(beliefs, self.vectors[time])
        return np.einsum("ij,ij->i", beliefs, self.vectors[time][node]), self.plan.acts[time].argmax(axis=1)[node]


def best_vector(beliefs: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    rows = max(1, CHUNK_CELLS // len(vectors))
    parts = [(beliefs[start : start + rows] @ vectors.T).argmax(axis=1) for start in range(0, len(beliefs), rows)]
    return np.concatenate(parts) if parts else np.zeros(0, np.int64)


def point_based(stages: Stages, points: Sequence[np.ndarray]) -> Floor:
    """Backs a value up at each of the `points` of each stage (Pineau et al. 2003). The plan meets every percept."""
    vectors, acts, follow = [np.zeros((1, 0))], [], []
    for time in reversed(range(len(stages.steps))):
        stage = stages.steps[time]
        beliefs = np.concatenate([points[time], _spread_points(stages, time)])
        values, action, links = _backup(stages, stage, beliefs, vectors[-1])
        first, _ = distinct(np.column_stack([action, links]))
        vectors.append(values[first])
        acts.append(np.eye(stage.rewards.shape[1])[action[first]])
        follow.append(links[first])
    return Floor(Plan(best_vector(stages.starts, vectors[-1]), acts[::-1], follow[::-1]), vectors[:0:-1])


def _spread_points(stages: Stages, time: int) -> np.ndarray:
    """Points that give every stage a node, and every branch one that plays only what is an option after it."""
    blocks = stages.steps[time - 1].blocks if time and not stages.viewpoint.options.all() else []
    points = np.zeros((len(blocks) + 1, stages.steps[time].size))
    points[-1] = 1
    for point, block in zip(points, blocks):
        point[block.targets] = 1
    return points


def _backup(
    stages: Stages, stage: Stage, beliefs: np.ndarray, later: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    viewpoint, count = stages.viewpoint, len(beliefs)
    worth = beliefs @ stage.rewards
    links = np.full((count, viewpoint.branches + len(viewpoint.actions)), -1)
    for block in stage.blocks:
        after, options = beliefs @ block.matrix, later[:, block.targets]
        links[:, block.branch] = node = best_vector(after + ~after.any(axis=1, keepdims=True), options)
        worth[:, block.action] += stages.discount * np.einsum("ij,ij->i", after, options[node])
    action = worth.argmax(axis=1)
    values, predicted = stage.rewards.T[action], np.zeros((count, later.shape[1]))
    for block in stage.blocks:
        if len(rows := np.flatnonzero(action == block.action)):
            chosen = later[np.ix_(links[rows, block.branch], block.targets)]
            values[rows] += stages.discount * (block.matrix @ chosen.T).T
            predicted[np.ix_(rows, block.targets)] += beliefs[rows] @ block.matrix
    links = np.where(links < 0, best_vector(predicted, later)[:, None], links)
    return values, action, np.where(viewpoint.column_action == action[:, None], links, -1)
