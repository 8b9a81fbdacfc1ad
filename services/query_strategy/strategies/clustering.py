"""Strategies that take one image from each of several k-means clusters."""

import warnings
from collections.abc import Iterator

import numpy as np

from whichnext.services.query_strategy.strategy import Pick, Query, Strategy
from whichnext.shared.arrays import Array, largest, squared_distances
from whichnext.shared.contracts.wire import BOTH_TASKS

_MOST_CLUSTERS = 500
_NEIGHBOURS = 20
_SMALLEST_CLUSTER = 5


def _centres(points: Array, count: int, random: np.random.Generator) -> Array:
    from sklearn.cluster import KMeans, kmeans_plusplus  # slow to import, and most projects never need it

    seed, trials = int(random.integers(2**31)), None if count <= 50 else 1
    start, _ = kmeans_plusplus(points, count, random_state=seed, n_local_trials=trials)
    with warnings.catch_warnings(action="ignore"):  # duplicates may leave fewer clusters than asked for
        return np.asarray(KMeans(count, init=start, max_iter=20).fit(points).cluster_centers_)


def typicality(points: Array, neighbours: int) -> Array:
    """The inverse of the mean distance to the nearest others."""
    count = max(1, min(neighbours, len(points) - 1))
    nearest = np.sort(squared_distances(points, points), axis=1)[:, 1 : count + 1]
    return np.asarray(count / (np.sqrt(nearest).sum(axis=1) + 1e-6))


def _typiclust(query: Query) -> Iterator[Pick]:
    """Hacohen, Dekel and Weinshall, 2022."""
    features, covered = query.evidence.features, query.evidence.covered()
    points = np.vstack([features, covered])
    count = min(len(covered) + query.count, _MOST_CLUSTERS)
    cluster = squared_distances(points, _centres(points, count, query.random)).argmin(axis=1)
    sizes, asked = np.bincount(cluster), np.bincount(cluster[len(features) :], minlength=cluster.max() + 1)
    free = np.arange(len(points)) < len(features)
    while True:
        usable = np.unique(cluster[free])
        chosen = usable[np.lexsort((-sizes[usable], asked[usable], sizes[usable] < _SMALLEST_CLUSTER))[0]]
        members = np.flatnonzero(cluster == chosen)
        scores = typicality(points[members], min(_NEIGHBOURS, len(members) // 2))
        pick = int(members[np.where(free[members], scores, -1).argmax()])
        yield Pick(
            pick, f"The most typical of a cluster of {sizes[chosen]}, of which {asked[chosen]} were asked about."
        )
        free[pick] = False
        asked[chosen] += 1


def _dropquery(query: Query) -> Iterator[Pick]:
    """Gupte et al., 2024."""
    unstable = query.evidence.dropout
    kept = largest(unstable, max(query.count, int(np.sum(unstable > 0.5))))
    points = query.evidence.features[kept]
    distances = squared_distances(_centres(points, query.count, query.random), points)
    for row in distances:
        nearest = int(row.argmin())
        share = unstable[kept[nearest]]
        yield Pick(int(kept[nearest]), f"The centre of a cluster; its class changes in {share:.0%} of dropout passes.")
        distances[:, nearest] = np.inf


TYPICLUST = Strategy(
    "The most typical image of each large cluster without labels.", ("features",), _typiclust, tasks=BOTH_TASKS
)
DROPQUERY = Strategy("Cluster centres among predictions that dropout changes.", ("features", "dropout"), _dropquery)
