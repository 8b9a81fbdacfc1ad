"""How good a model's probabilities are."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.sparse import coo_array
from sklearn.metrics import average_precision_score

from whichnext.shared.arrays import TINY, Array
from whichnext.shared.errors import Invalid

_BINS = 10


@dataclass(frozen=True)
class Score:
    labels: int  # how many the model had
    accuracy: float
    balanced_accuracy: float
    map: float  # mean average precision, over the classes that occur
    log_loss: float
    calibration_error: float
    cells: coo_array  # of the confusion matrix, which with many classes is large and nearly empty

    MEASURES: ClassVar = {
        "accuracy": "Accuracy",
        "map": "Mean average precision",
        "balanced_accuracy": "Balanced accuracy",
        "log_loss": "Log loss",
        "calibration_error": "Calibration error",
    }

    @property
    def confusion(self) -> Array:
        """[true, predicted]."""
        return np.asarray(self.cells.toarray())

    @property
    def tallies(self) -> Array:
        """[3, classes] how often each was rightly given, given, and true."""
        return np.stack([self.cells.diagonal(), self.cells.sum(axis=0), self.cells.sum(axis=1)])


@dataclass(frozen=True)
class TagScore:
    """Means are over the tags that occur. One that is never given has a precision of 0."""

    labels: int
    f1: float  # of the mean precision and the mean recall
    map: float
    precision: float
    recall: float
    recalled: int  # how many tags were rightly given at least once
    accuracy: float  # the share of items whose tags are all right
    tallies: Array

    MEASURES: ClassVar = {
        "f1": "F1",
        "map": "Mean average precision",
        "precision": "Precision",
        "recall": "Recall",
        "recalled": "Tags recalled",
        "accuracy": "All tags right",
    }


def score(labels: int, truth: Array, probabilities: Array) -> Score:
    classes, predicted = probabilities.shape[1], probabilities.argmax(axis=1)
    confusion = np.bincount(truth * classes + predicted, minlength=classes**2).reshape(classes, classes)
    return Score(
        labels=labels,
        accuracy=float(np.mean(predicted == truth)),
        balanced_accuracy=float(np.nanmean(shares(np.diag(confusion), confusion.sum(axis=1)))),
        map=float(np.mean([average_precision_score(truth == c, probabilities[:, c]) for c in np.unique(truth)])),
        log_loss=float(-np.log(np.maximum(probabilities[np.arange(len(truth)), truth], 1e-12)).mean()),
        calibration_error=calibration_error(probabilities.max(axis=1), predicted == truth),
        cells=coo_array(confusion),
    )


def score_tags(labels: int, truth: Array, probabilities: Array, given: Array) -> TagScore:
    tallies, occurring = np.stack([truth & given, given, truth]).sum(axis=1), np.flatnonzero(truth.any(axis=0))
    if not len(occurring):
        raise Invalid("None of the items that are scored has a tag. Raise --test-share.")
    right = tallies[0, occurring]
    precision, recall = (float(np.mean(right / np.maximum(total, 1))) for total in tallies[1:, occurring])
    return TagScore(
        labels=labels,
        f1=2 * precision * recall / max(precision + recall, TINY),
        map=float(np.mean([average_precision_score(truth[:, tag], probabilities[:, tag]) for tag in occurring])),
        precision=precision,
        recall=recall,
        recalled=int(np.count_nonzero(right)),
        accuracy=float((truth == given).all(axis=1).mean()),
        tallies=tallies,
    )


def calibration_error(confidence: Array, right: Array) -> float:
    """The expected calibration error, over ten bins of equal width."""
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def shares(parts: Array, totals: Array) -> Array:
    """NaN where the total is 0."""
    return np.asarray(np.divide(parts, totals, out=np.full(len(totals), np.nan), where=totals > 0))


def labels_to_reach(labels: Array, accuracy: Array, target: float) -> float | None:
    """Interpolated on the curve's running best. None if it never gets there."""
    best = np.maximum.accumulate(accuracy)
    if best[-1] < target:
        return None
    at = int(np.argmax(best >= target))
    return float(np.interp(target, best[at - 1 : at + 1], labels[at - 1 : at + 1]) if at else labels[0])
