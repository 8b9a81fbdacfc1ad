"""The chance that each label is wrong, from what all the other labels say about its image."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from whichnext.services.model_training.gp.kernel import cholesky, inverted, similarity
from whichnext.services.model_training.learner import TrainingSet, one_hot
from whichnext.services.model_training.quality.cells import cells
from whichnext.services.model_training.quality.centres import without_self
from whichnext.services.model_training.tagging.process import left_out_logits
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.training import UNKNOWN

_AT_ONCE = 24_000  # labels; and labels times classes:
_SCORES_AT_ONCE = 12_000_000
_FITTED_SCORES = 40_000
# Tuning the kernel on labels that may be wrong ranked them no better, and the model's own noise is too low for them.
_SCALE, _NOISE = 0.9, 0.1
# The weights believed beforehand: of the process, the two centres, a class without other labels, and the names.
_BELIEF = np.array([2, 6, 3, 4, 0.2])
_USUAL_ERROR = 0.05
_USUAL_OMISSION = 0.02  # of a tag that is there


@dataclass(frozen=True)
class Mistakes:
    log_odds: Array  # [labels] that each is wrong
    suggested: Array  # the likeliest other class; or [labels, tags] packed bits that mark the tags to change


def mistakes(data: TrainingSet) -> Mistakes:
    """It needs two classes or a tag, and a label. Very many labels are judged in random parts."""
    parts = -(-len(data) // min(_AT_ONCE, _SCORES_AT_ONCE // data.classes))
    order = np.argsort(np.random.default_rng(0).permutation(len(data)) % parts, kind="stable")
    found = [(_of_tags if data.tagged else _of_classes)(data[part]) for part in np.array_split(order, parts)]
    return Mistakes(*(np.concatenate(column)[np.argsort(order)] for column in zip(*found, strict=True)))


def _of_classes(data: TrainingSet) -> tuple[Array, Array]:
    """Twice over: the second time, each of the other labels counts as what it probably should have been."""
    points, given, each = data.points(), one_hot(data.labels, data.classes), np.arange(len(data))
    process, beliefs = _LeftOut(points.own), given
    steady = [(data.counts() == given).T.astype(np.float32)]
    if points.prior is not None:
        steady.append(np.log(points.prior.T + np.float32(1e-5)))
    weights, error = _BELIEF[: 3 + len(steady)], 2 * _USUAL_ERROR
    for _ in range(2):
        shares = beliefs.mean(axis=0)
        local = (process(beliefs - shares) + shares).T
        cues = [np.log(local + np.sqrt(local**2 + 0.01))]  # a soft logarithm, as regression strays below zero
        # The centres see what a neighbourhood cannot: that a label is absurd, and not merely the second best.
        for features in np.hsplit(points.features[:, : 2 * points.width], 2):
            sums = beliefs.T @ features
            cues.append(without_self(sums @ features.T, (sums**2).sum(axis=1, keepdims=True), beliefs.T))
        stacked = np.array([*cues, *steady], np.float32, order="C")
        weights, error = _weights(stacked, data.labels, weights, error)
        logits = np.tensordot(weights, stacked, 1)
        logits[data.labels, each] += np.log((1 - error) / error * (data.classes - 1))
        # Halved, or a wrong label would convert its near duplicates, which would then vouch for it.
        beliefs = np.ascontiguousarray(softmax(logits / 2, axis=0).T)
    kept = logits[data.labels, each]
    logits[data.labels, each] = -np.inf
    return logsumexp(logits, axis=0) - kept, logits.argmax(axis=0)


class _LeftOut:
    """Each target as a Gaussian process predicts it from the others (Rasmussen and Williams, 2006, eq. 5.12)."""

    def __init__(self, points: Array) -> None:
        self._cells = []
        for members, judged in cells(points):
            scaled = points[members] * np.float32(_SCALE)
            inverse = inverted(cholesky(similarity(scaled, scaled), _NOISE))
            self._cells.append((members, inverse, np.einsum("ij,ij->j", inverse, inverse)[:judged, None]))

    def __call__(self, targets: Array) -> Array:
        result = targets.copy()
        for members, inverse, precision in self._cells:
            judged = len(precision)
            result[members[:judged]] -= inverse[:, :judged].T @ (inverse @ targets[members]) / precision
        return result


def _weights(cues: Array, labels: Array, weights: Array, error: float) -> tuple[Array, float]:
    """The weights of a softmax over [cues, classes, labels], and the share of labels that are wrong at random.

    By expectation-maximisation with one Newton step a turn, on a sample, from the values given.
    """
    count, classes = cues.shape[:2]
    sample = np.random.default_rng(0).permutation(len(labels))[: max(_FITTED_SCORES // classes, 200)]
    cues, labels, each = np.ascontiguousarray(cues[:, :, sample]), labels[sample], np.arange(len(sample))
    firmness, own = (1.2 / _BELIEF[:count]) ** 2, cues[:, labels, each]
    for _ in range(8):
        chances = softmax(np.tensordot(weights.astype(np.float32), cues, 1), axis=0)
        agreeing = chances[labels, each]
        # Whatever the image shows, a label could have come about by a slip; beyond that, it is believed.
        slip = error / (classes - 1)
        total = (1 - error) * agreeing + slip * (1 - agreeing)
        right, pull = (1 - error) * agreeing / total, (1 - error - slip) * agreeing / total
        error = min(float((1 - right).sum() + 20 * _USUAL_ERROR) / (len(labels) + 20), 0.4)
        mean = np.einsum("kcn,cn->kn", cues, chances)
        spread = ((cues - mean[:, None]) * np.sqrt(chances * pull)).reshape(count, -1)
        slope = (own - mean) @ pull - firmness * (weights - _BELIEF[:count])
        weights = np.maximum(weights + np.linalg.solve(spread @ spread.T + np.diag(firmness), slope), 0)
    return weights.astype(np.float32), error


def _of_tags(data: TrainingSet) -> tuple[Array, Array]:
    """An image's odds are the sum of its tags'. A tag is more often overlooked than made up."""
    logits, slip = left_out_logits(data, cells), 2 * _USUAL_ERROR / (data.classes + 1)
    odds = np.where(data.labels == 1, np.log(slip) - logits, np.log(max(slip, _USUAL_OMISSION)) + logits)
    odds[data.labels == UNKNOWN] = -np.inf
    changed = (odds >= np.minimum(odds.max(axis=1, keepdims=True), 0)) & (data.labels != UNKNOWN)
    return logsumexp(odds, axis=1), np.packbits(changed, axis=1)
