"""From a version's scores, [images, classes], to the class or the tags that it gives."""

from collections.abc import Sequence

import numpy as np

from whichnext.services.coordinator.catalog.records import Record
from whichnext.shared.api.labelling import Suggestion
from whichnext.shared.api.models import Prediction
from whichnext.shared.arrays import Array


def decided(version: Record, scores: Array, top_k: int | None = None) -> Array:
    """[images, classes] whether each is given.

    A tag is given from its threshold on, or else if it is among the `top_k` best. A class that has a threshold is
    given from there on, ahead of all others, and never below it. Otherwise the best class wins.
    """
    thresholds = np.array(version.thresholds or np.nan, float)
    if version.task != "multi":
        columns = (scores + 2 * (scores >= thresholds) - 2 * (scores < thresholds)).argmax(axis=1)[:, None]
    elif top_k is None:
        return np.asarray(scores >= thresholds)
    else:
        columns = _best(scores, top_k)
    chosen = np.zeros(scores.shape, bool)
    np.put_along_axis(chosen, columns, True, axis=1)
    return chosen


def certainties(version: Record, scores: Array, chosen: Array) -> Array:
    """[images, decisions] the chance that each is right. A class is one decision, and every tag is one."""
    return np.where(chosen, scores, 1 - scores) if version.task == "multi" else scores[chosen][:, None]


def suggestions(version: Record, scores: Array, top_k: int | None = None) -> list[Suggestion]:
    """Tags come best first, and their confidence is the chance that none is wrong or missing."""
    if not len(scores):
        return []
    chosen, classes, tagged = decided(version, scores, top_k), version.classes, version.task == "multi"
    rows, columns = np.nonzero(chosen)
    order = np.lexsort((-scores[rows, columns], rows))
    names: list[list[str]] = [[] for _ in scores]
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        names[row].append(classes[column])
    return [
        Suggestion(label=next(iter(given), None), labels=given if tagged else None, confidence=confidence)
        for given, confidence in zip(names, certainties(version, scores, chosen).prod(axis=1).tolist(), strict=True)
    ]


def predictions(version: Record, ids: Sequence[str], scores: Array, top_k: int | None) -> list[Prediction]:
    """With the scores of every class in order, or of the `top_k` best."""
    if top_k is None:
        names, shown = [version.classes] * len(scores), scores
    else:
        columns = _best(scores, top_k)
        names, shown = np.array(version.classes, object)[columns].tolist(), np.take_along_axis(scores, columns, axis=1)
    return [
        Prediction(
            id=name,
            label=found.label if found.labels is None else None,
            labels=found.labels,
            confidence=found.confidence,
            scores=dict(zip(classes, values, strict=True)),
        )
        for name, found, classes, values in zip(
            ids, suggestions(version, scores, top_k), names, shown.tolist(), strict=True
        )
    ]


def _best(scores: Array, count: int) -> Array:
    """[images, count] columns, best first; ties keep their order. Levelling the others makes the sort quick."""
    last = -min(count, scores.shape[1])
    floor = np.partition(scores, last, axis=1)[:, [last]]
    return np.argsort(np.where(scores >= floor, -scores, np.inf), axis=1, kind="stable")[:, :count]
