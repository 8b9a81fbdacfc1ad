"""How good a model's probabilities are."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import average_precision_score

from whichnext.shared.arrays import Array

_BINS = 10


@dataclass(frozen=True)
class Score:
    labels: int  # how many the model had
    accuracy: float
    balanced_accuracy: float
    map: float  # mean average precision, over the classes that occur
    log_loss: float
    calibration_error: float
    confusion: Array  # [true, predicted]


def score(labels: int, truth: Array, probabilities: Array) -> Score:
    classes, predicted = probabilities.shape[1], probabilities.argmax(axis=1)
    confusion = np.bincount(truth * classes + predicted, minlength=classes**2).reshape(classes, classes)
    return Score(
        labels=labels,
        accuracy=float(np.mean(predicted == truth)),
        balanced_accuracy=float(np.nanmean(recall(confusion))),
        map=float(np.mean([average_precision_score(truth == c, probabilities[:, c]) for c in np.unique(truth)])),
        log_loss=float(-np.log(np.maximum(probabilities[np.arange(len(truth)), truth], 1e-12)).mean()),
        calibration_error=calibration_error(probabilities.max(axis=1), predicted == truth),
        confusion=confusion.astype(np.int32),
    )


def calibration_error(confidence: Array, right: Array) -> float:
    """The expected calibration error, over ten bins of equal width."""
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def recall(confusion: Array) -> Array:
    """By class; NaN where it is undefined. Precision is the recall of the transposed matrix."""
    totals = confusion.sum(axis=1)
    return np.asarray(np.divide(np.diag(confusion), totals, out=np.full(len(totals), np.nan), where=totals > 0))


def labels_to_reach(labels: Array, accuracy: Array, target: float) -> float | None:
    """Interpolated on the curve's running best. None if it never gets there."""
    best = np.maximum.accumulate(accuracy)
    if best[-1] < target:
        return None
    at = int(np.argmax(best >= target))
    return float(np.interp(target, best[at - 1 : at + 1], labels[at - 1 : at + 1]) if at else labels[0])
