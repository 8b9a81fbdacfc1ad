"""Spending some labels on small groups that fit no class, since a class that nobody has named causes no doubt."""

from collections.abc import Callable

import numpy as np

from whichnext.services.model_training.learner import Points
from whichnext.services.model_training.quality.centres import centres, kinds
from whichnext.services.model_training.quality.survey import Ruler
from whichnext.shared.arrays import Array, largest

NOBODY = -1
_STRANGE = 2.0  # in steps of a `Ruler`, summed over the signs
_SAME_GROUP = 0.8  # the cosine between smoothed features
_LOOKED_AT = 256
_FIRST_LABELS = 9  # are worth too much to the classes that are known


def turns(asked: int, count: int) -> Array:
    """Which of the next so many questions scout: every third, until 1.5 √n of the first n have."""
    before = asked + np.arange(count + 1)
    return np.flatnonzero(
        np.diff(np.minimum(np.maximum(before - _FIRST_LABELS, 0) // 3, np.floor(1.5 * np.sqrt(before))))
    )


def strangeness(candidates: Points, scores: Array, apart: Array, *, tagged: bool) -> Array:
    excess = centres(candidates.own, kinds(scores, tagged=tagged), scores.shape[1] + 1)[1]
    unsure = 1 - scores.max(axis=1)
    return np.asarray(apart + Ruler.of(excess)(excess) + Ruler.of(unsure)(unsure) / 2)


def scouts(
    candidates: Points, strange: Array, held: Points, nearest_label: Callable[[Array], Array], count: int
) -> Array:
    """The strangest candidates, one from each group that no label or lease has reached."""
    looked_at = largest(strange, _LOOKED_AT)
    looked_at = looked_at[strange[looked_at] >= _STRANGE]
    smoothed = slice(candidates.width, 2 * candidates.width)
    points = candidates.features[looked_at, smoothed]
    reached = np.maximum(
        np.einsum("ij,ij->i", points, nearest_label(looked_at)[:, smoothed]),
        (points @ held.features[:, smoothed].T).max(axis=1, initial=0),
    )
    found: list[int] = []
    while len(found) < count and (unreached := reached < _SAME_GROUP).any():
        found.append(first := int(unreached.argmax()))
        reached = np.maximum(reached, points @ points[first])
        reached[first] = 1
    return np.asarray(looked_at[found])
