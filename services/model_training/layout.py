"""Points on a plane, near where their vectors are near.

Neighbours attract and random pairs repel, as in UMAP (McInnes, Healy and Melville, 2018), with all points moved at
once. Positions are complex numbers.
"""

import numpy as np
from scipy import sparse

from whichnext.services.model_training import neighbours
from whichnext.shared.arrays import TINY, Array

_NEIGHBOURS = 10
_STRANGERS = 12  # that repel each point in each step
_STEPS = 300
_REPULSION = 6
_GRAVITY = 0.01  # keeps clusters that share no neighbours from drifting far apart


def lay_out(points: Array) -> Array:
    """[len(points)] positions for unit vectors, inside the unit square."""
    count, random = len(points), np.random.default_rng(0)
    index, weights = neighbours.nearest(points, points, _NEIGHBOURS, skip_self=True)
    weights /= weights.sum(axis=1, keepdims=True)
    graph = neighbours.edges(index, weights, count)
    first, second, strength = sparse.find(graph + graph.T)
    totals = sparse.csr_array((strength, (first, np.arange(len(first)))), (count, len(first)), np.complex64)
    at = _principal_plane(points, random)
    for step in range(_STEPS):
        toward = at[second] - at[first]
        away = at - at[random.integers(count, size=(_STRANGERS, count))]
        squared = np.abs(away) ** 2
        pull = totals @ (toward * (1 / (1 + np.abs(toward) ** 2)))
        push = (away * (1 / ((0.05 + squared) * (1 + squared)))).mean(axis=0)
        at += (1 - step / _STEPS) * (pull + _REPULSION * push - _GRAVITY * at)
    at -= complex(at.real.min() + at.real.max(), at.imag.min() + at.imag.max()) / 2
    return np.asarray(at / max(np.ptp(at.real), np.ptp(at.imag), TINY) + (0.5 + 0.5j))


def beside(points: Array, laid_out: Array, positions: Array) -> Array:
    """Each point lands near its nearest laid-out neighbour; a mean could fall between two clusters."""
    index, _ = neighbours.nearest(points, laid_out, 1)
    turns = points[:, :8].sum(axis=1) * 1000  # any angle that depends on the point alone
    return np.asarray(positions[index[:, 0]] + 0.004 * np.exp(1j * turns))


def _principal_plane(points: Array, random: np.random.Generator) -> Array:
    centred, basis = points - points.mean(axis=0), random.standard_normal((points.shape[1], 2), np.float32)
    for _ in range(8):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    plane = centred @ basis
    plane = 3 * plane / max(plane.std(), TINY) + 0.01 * random.standard_normal(plane.shape)
    return np.asarray(plane[:, 0] + 1j * plane[:, 1], np.complex64)
