"""Groups of near duplicates in a pool of any size, with work in proportion to it."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from whichnext.shared.arrays import Array

_SIZE = 128
_UNIT = 320  # a sketch's length; a coordinate of four deviations still fits a byte
_TREES = 8
_PAIRS = 2**26  # compared in each tree, as far as leaves stay within these bounds:
_LEAF = (128, 4096)


@cache
def _projection(width: int) -> Array:
    """[width, 128] a random projection that keeps lengths: exactly if `width` is no larger, else within a tenth."""
    basis = np.linalg.qr(np.random.default_rng(0).standard_normal((max(width, _SIZE), min(width, _SIZE))))[0]
    return np.asarray(_UNIT * (basis * (width / _SIZE) ** 0.5 if width > _SIZE else basis.T), np.float32)


def sketched(points: Array) -> Array:
    return np.asarray(np.rint(points @ _projection(points.shape[1])).clip(-127, 127), np.int8)


def groups(sketches: Array, near: float) -> Array:
    """For each point, the first of its group.

    The earliest point of a leaf takes in those near it, and only such leaders go on to the next tree. So a group
    cannot grow along a chain of small steps, as the frames of a film would make it.
    """
    _, first, copy_of = np.unique(sketches.view(f"V{_SIZE}").ravel(), return_index=True, return_inverse=True)
    leader, random = first[copy_of], np.random.default_rng(0)
    for _ in range(_TREES):
        leaders = np.flatnonzero(leader == np.arange(len(leader)))
        size = int(np.clip(_PAIRS // max(len(leaders), 1), *_LEAF))
        for leaf in _leaves(sketches, leaders, size, random):
            leader[leaf] = leaf[_led(sketches[leaf].astype(np.float32), near * _UNIT**2)]
        leader = leader[leader]
        if len(leaders) <= size:
            break
    return np.asarray(leader)


def _leaves(sketches: Array, members: Array, size: int, random: np.random.Generator) -> Iterator[Array]:
    """Of a tree that halves the points along a random direction at each level (Dasgupta and Freund, 2008)."""
    depth = (max(len(members) - 1, 0) // size).bit_length()
    directions = random.standard_normal((_SIZE, depth), np.float32)
    heights = np.concatenate(
        [sketches[part] @ directions for part in np.array_split(members, len(members) // 8192 + 1)]
    )
    nodes = [np.arange(len(members))]
    for height in heights.T:
        ranked = (node[np.argpartition(height[node], len(node) // 2)] for node in nodes)
        nodes = [half for node in ranked for half in (node[: len(node) // 2], node[len(node) // 2 :])]
    return (members[np.sort(node)] for node in nodes)


def _led(points: Array, near: float) -> Array:
    """The points are whole numbers, so their products are exact."""
    halves = np.einsum("ij,ij->i", points, points) / 2
    products = points @ points.T
    products -= halves
    close = products >= (halves - np.float32(near / 2))[:, None]
    each = np.arange(len(points))
    leader = each.copy()
    for point in np.flatnonzero(np.count_nonzero(close, axis=1) > 1).tolist():
        if leader[point] == point:
            leader[point:][close[point, point:] & (leader[point:] == each[point:])] = point
    return leader
