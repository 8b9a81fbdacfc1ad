"""Nearest neighbours among unit vectors, and diffusion over the graph that they form."""

import numpy as np
from scipy import sparse

from whichnext.shared.arrays import Array

GRID = 1024
_ONE_WAY_EDGE = 0.05


def snap(vectors: Array, scale: Array | float = 1) -> Array:
    """Scaled, and rounded to multiples of 2⁻¹⁰, in single precision.

    Inner products of such vectors, if shorter than 4, are exact. So an image's neighbours and kernel values
    do not depend on its batch, on a cache, or on the order in which a BLAS library adds.
    """
    scaled = vectors * (scale * GRID)
    result: Array = np.rint(scaled, out=scaled).astype(np.float32, copy=False)
    result *= 1 / GRID
    return result


def nearest(queries: Array, landmarks: Array, count: int, *, skip_self: bool = False) -> tuple[Array, Array]:
    """[len(queries), up to count] positions of the nearest landmarks, and their weights, which fall with distance."""
    count = min(count, max(len(landmarks) - skip_self, min(len(landmarks), 1)))
    index = np.empty((len(queries), count), np.int32)
    distance = np.empty((len(queries), count), np.float32)
    for start in range(0, len(queries) if count else 0, 512):
        part = slice(start, start + 512)
        similarity = queries[part] @ landmarks.T
        if skip_self and len(landmarks) > 1:
            np.fill_diagonal(similarity[:, start:], -2)
        index[part] = np.argpartition(similarity, -count, axis=1)[:, -count:]
        distance[part] = np.maximum(2 - 2 * np.take_along_axis(similarity, index[part], 1), 0)
    return index, np.exp(-4 * distance / distance.max(axis=1, keepdims=True, initial=1e-2))


def edges(index: Array, weights: Array, landmarks: int) -> sparse.csr_array:
    rows, count = index.shape
    return sparse.csr_array((weights.ravel(), index.ravel(), np.arange(rows + 1) * count), (rows, landmarks))


def sums_by(groups: Array, points: Array, count: int) -> Array:
    """[count, D] the sum of each group's points."""
    ones = np.ones((len(points), 1), np.float32)
    return np.asarray(edges(groups[:, None], ones, count).T @ points)


def step(own: Array, index: Array, weights: Array, smoothed: Array, share: float) -> Array:
    """One step of diffusion from the landmarks, which hold `smoothed`."""
    if not len(smoothed):
        return own
    around = edges(index, weights / weights.sum(axis=1, keepdims=True), len(smoothed))
    return np.asarray((1 - share) * own + share * (around @ smoothed))


def diffuse(values: Array, index: Array, weights: Array, share: float) -> Array:
    """Ten steps among the landmarks. Mutual neighbours count most, as a one-way edge often crosses classes."""
    if not len(values):
        return values
    one_way = edges(index, weights, len(values))
    graph = one_way.minimum(one_way.T) + _ONE_WAY_EDGE * (one_way + one_way.T)
    graph = (sparse.diags_array(share / graph.sum(axis=1)) @ graph).astype(np.float32)
    state = values
    for _ in range(10):
        state = (1 - share) * values + graph @ state
    return np.asarray(state)


def mutual_pairs(points: Array, count: int) -> tuple[Array, Array]:
    index, weights = nearest(points, points, count, skip_self=True)
    linked = edges(index, np.ones_like(weights), len(points))
    first, second = sparse.triu(linked.minimum(linked.T), 1).nonzero()
    return first, second
