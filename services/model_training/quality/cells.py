"""Splitting labels into overlapping neighbourhoods, each small enough for an exact Gaussian process."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from whichnext.services.model_training.neighbours import sums_by
from whichnext.shared.arrays import Array

WHOLE = 768
TYPICAL = 192


class Cell(NamedTuple):
    members: Array  # positions: first those that are judged here, then their surroundings
    judged: int


def cells(points: Array) -> Iterator[Cell]:
    """k-means clusters, each with the outsiders that came nearest to joining it. Every point is judged in one."""
    count, random = len(points), np.random.default_rng(0)
    if count <= WHOLE:
        yield Cell(np.arange(count), count)
        return
    centres = points[random.choice(count, count // TYPICAL, replace=False)]
    for _ in range(3):
        distances = np.einsum("ij,ij->i", centres, centres) - 2 * (points @ centres.T)  # less each point's own length
        home = np.unique(distances.argmin(axis=1), return_inverse=True)[1]
        centres = sums_by(home, points, home.max() + 1) / np.bincount(home).astype(np.float32)[:, None]
    regret = distances - distances.min(axis=1, keepdims=True)
    home = distances.argmin(axis=1)
    for cluster in np.unique(home):
        inside = random.permutation(np.flatnonzero(home == cluster))
        for judged in np.array_split(inside, -(-len(inside) // (3 * WHOLE // 4))):
            order = regret[:, cluster].copy()
            order[judged] = -1
            size = min(WHOLE, len(judged) + TYPICAL)
            yield Cell(np.argsort(order, kind="stable")[:size], len(judged))
