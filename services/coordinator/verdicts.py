"""From a version's scores for one image to the class or the tags that it gives."""

import numpy as np

from whichnext.services.coordinator.records import Record
from whichnext.shared.api.labelling import Suggestion
from whichnext.shared.arrays import Array, largest


def given(version: Record, scores: Array, top_k: int | None = None) -> Array:
    """The columns of the best class, or of the tags at their thresholds, or of the `top_k` best tags. Best first."""
    if version.thresholds is None:
        return np.array([scores.argmax()])
    if top_k is not None:
        return largest(scores, top_k)
    reached = np.flatnonzero(scores >= version.thresholds)
    return np.asarray(reached[largest(scores[reached], len(reached))])


def verdict(version: Record, scores: Array, top_k: int | None = None) -> Suggestion:
    """For tags, the confidence is the chance that none is wrong or missing."""
    columns = given(version, scores, top_k)
    names = [version.classes[column] for column in columns.tolist()]
    if version.thresholds is None:
        return Suggestion(label=names[0], confidence=float(scores[columns[0]]))
    right = 1 - scores
    right[columns] = scores[columns]
    return Suggestion(label=next(iter(names), None), labels=names, confidence=float(right.prod()))
