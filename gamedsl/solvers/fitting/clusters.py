"""Groups of similar targets, by k-means on features of equal spread."""

import numpy as np

from gamedsl.effort import Effort


def cluster(features: np.ndarray, groups: int, effort: Effort) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group, numbered from 0 in the order of first appearance, and its distance from the group's centre."""
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import scale

    points = scale(features)
    groups = min(groups, len(np.unique(points, axis=0)))
    restarts = 10 if len(points) * groups < 10**5 else 1
    means = KMeans(groups, n_init=restarts, random_state=int(effort.rng.integers(2**31))).fit(points)
    _, first, found = np.unique(means.labels_, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[found], np.linalg.norm(points - means.cluster_centers_[means.labels_], axis=1)
