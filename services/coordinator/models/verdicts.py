"""From a version's scores to the class or the tags that it gives."""

import numpy as np

from whichnext.services.coordinator.catalog.records import Record
from whichnext.shared.api.labelling import Suggestion
from whichnext.shared.api.models import Prediction
from whichnext.shared.arrays import Array, largest


def decided(version: Record, scores: Array) -> Array:
    """[images, classes] whether each is given.

    A tag is given from its threshold on. So is a class that has one, ahead of all others, and never below it.
    Otherwise the best class wins.
    """
    thresholds = np.array(version.thresholds or np.nan, float)
    if version.task == "multi":
        return np.asarray(scores >= thresholds)
    ranked = scores + 2 * (scores >= thresholds) - 2 * (scores < thresholds)
    return np.asarray(ranked.argmax(axis=1)[:, None] == np.arange(scores.shape[1]))


def certainties(version: Record, scores: Array, chosen: Array) -> Array:
    """[images, decisions] the chance that each is right. A class is one decision, and every tag is one."""
    return np.where(chosen, scores, 1 - scores) if version.task == "multi" else scores[chosen][:, None]


def given(version: Record, scores: Array, top_k: int | None = None) -> Array:
    """For one image, the columns that are decided on, or of the `top_k` best tags. Best first."""
    if top_k is not None and version.task == "multi":
        return largest(scores, top_k)
    columns = np.flatnonzero(decided(version, scores[None]))
    return np.asarray(columns[largest(scores[columns], len(columns))])


def verdict(version: Record, scores: Array, top_k: int | None = None) -> Suggestion:
    """For tags, the confidence is the chance that none is wrong or missing."""
    columns, chosen = given(version, scores, top_k), np.zeros((1, len(scores)), bool)
    chosen[0, columns] = True
    names = [version.classes[column] for column in columns.tolist()]
    confidence = float(certainties(version, scores[None], chosen).prod())
    return Suggestion(
        label=next(iter(names), None), labels=names if version.task == "multi" else None, confidence=confidence
    )


def fill(item: Prediction, version: Record, scores: Array, top_k: int | None) -> None:
    """Writes one image's scores and verdict into `item`."""
    shown = np.arange(len(scores)) if top_k is None else largest(scores, top_k)
    item.scores = {version.classes[i]: p for i, p in zip(shown.tolist(), scores[shown].tolist(), strict=True)}
    found = verdict(version, scores, top_k)
    item.label = found.label if found.labels is None else None
    item.labels, item.confidence = found.labels, found.confidence
