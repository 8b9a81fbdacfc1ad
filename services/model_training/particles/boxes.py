"""Arithmetic on boxes: rows of left, top, right, bottom."""

import numpy as np
from scipy.spatial import KDTree

from whichnext.shared.arrays import Array

SAME = 0.5  # the overlap from which a found box counts as a true one
_DUPLICATE = 0.3
_NESTED = 0.7


def centres(boxes: Array) -> Array:
    return np.asarray((boxes[..., :2] + boxes[..., 2:]) / 2)


def sides(boxes: Array) -> Array:
    return np.asarray(boxes[..., 2:] - boxes[..., :2])


def around(middle: Array, extent: Array) -> Array:
    return np.concatenate([middle - extent / 2, middle + extent / 2], axis=-1)


def overlap(a: Array, b: Array) -> Array:
    """Intersection over union. The arguments broadcast."""
    shared = _shared(a, b)
    return np.asarray(shared / (_area(a) + _area(b) - shared))


def offsets(windows: Array, boxes: Array) -> Array:
    """From each window to its box: the shift in window sides, and the log of the stretch (Girshick et al., 2014)."""
    return np.hstack([(centres(boxes) - centres(windows)) / sides(windows), np.log(sides(boxes) / sides(windows))])


def moved(windows: Array, by: Array) -> Array:
    """The inverse of `offsets`, held to what a window can have seen."""
    by = by.clip(-1, 1)
    return around(centres(windows) + by[:, :2] * sides(windows), np.exp(by[:, 2:]) * sides(windows))


def suppress(boxes: Array, scores: Array) -> Array:
    """Positions, best first, of the boxes that neither overlap a better one much nor nest with it."""
    tree, reach = KDTree(centres(boxes)), sides(boxes).max(initial=0)
    free, kept = np.ones(len(boxes), bool), []
    for best in np.argsort(-scores, kind="stable").tolist():
        if free[best]:
            kept.append(best)
            near = np.array(tree.query_ball_point(tree.data[best], 0.6 * reach, p=np.inf))
            box, others = boxes[best], boxes[near]
            nested = _shared(box, others) > _NESTED * np.minimum(_area(box), _area(others))
            free[near[nested | (overlap(box, others) > _DUPLICATE)]] = False
    return np.array(kept, np.int64)


def match(found: Array, truth: Array, difficult: Array) -> Array:
    """For boxes in order of score: 1 for the first on a true box, -1 for any on a difficult one, otherwise 0."""
    outcome, taken = np.zeros(len(found), int), set()
    for index, box in enumerate(found if len(truth) else ()):
        overlaps = overlap(box, truth)
        if overlaps[best := int(overlaps.argmax())] >= SAME:
            outcome[index] = -1 if difficult[best] else best not in taken
            taken.add(best)
    return outcome


def _area(boxes: Array) -> Array:
    return np.asarray((boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1]))


def _shared(a: Array, b: Array) -> Array:
    extent = np.maximum(np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2]), 0)
    return np.asarray(extent[..., 0] * extent[..., 1])
