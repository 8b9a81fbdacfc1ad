"""The chance that each label is wrong, from what all the other labels say about its image."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from whichnext.services.model_training.gp.kernel import cholesky, half_squares, inverted, similarity, whiten
from whichnext.services.model_training.learner import Points, TrainingSet, one_hot
from whichnext.services.model_training.neighbours import sums_by
from whichnext.services.model_training.quality.cells import cells
from whichnext.services.model_training.quality.centres import without_self
from whichnext.services.model_training.tagging.process import left_out_logits
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.training import UNKNOWN

_AT_ONCE = 24_000  # labels; and labels times classes:
_SCORES_AT_ONCE = 12_000_000
_FITTED_SCORES = 40_000
_SCORES_IN_CACHE = 100_000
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
    points, count = data.points(), len(data)
    process, beliefs = _LeftOut(points.own), one_hot(data.labels, data.classes)
    weights, error = _BELIEF[: 4 + (points.prior is not None)], 2 * _USUAL_ERROR
    sample = np.random.default_rng(0).permutation(count)[: max(_FITTED_SCORES // data.classes, 200)]
    log_odds, suggested = np.empty(count, np.float32), np.empty(count, np.int64)
    step = _SCORES_IN_CACHE // data.classes
    for last in (False, True):
        cues = _Cues(data, points, process, beliefs, certain=not last)
        whole = cues.of(slice(None)) if count <= step else None
        weights, error = _weights(
            cues.of(sample) if whole is None else whole[:, :, sample], data.labels[sample], weights, error
        )
        for part in (slice(start, start + step) for start in range(0, count, step)):
            logits = np.tensordot(weights, cues.of(part) if whole is None else whole, 1)
            own = data.labels[part], np.arange(logits.shape[1])
            logits[own] += np.log((1 - error) / error * (data.classes - 1))
            if last:
                kept, logits[own] = logits[own], -np.inf
                best = logits.max(axis=0)
                log_odds[part] = best + np.log(np.exp(logits - best).sum(axis=0)) - kept
                suggested[part] = logits.argmax(axis=0)
            else:
                # Halved, or a wrong label would convert its near duplicates, which would then vouch for it.
                beliefs[part] = softmax(logits / 2, axis=0).T
    return log_odds, suggested


class _LeftOut:
    """Each target as a Gaussian process predicts it from the others (Rasmussen and Williams, 2006, eq. 5.12)."""

    def __init__(self, points: Array) -> None:
        self._cells = []
        scaled = points * np.float32(_SCALE)
        halves = half_squares(scaled)
        for members, judged in cells(scaled):
            # With the judged last, their rows of the kernel's inverse need only that corner of the factor's.
            members = members[::-1]
            near = scaled[members]
            factor = cholesky(similarity(near, near, halves[members], halves[members]), _NOISE)
            corner = inverted(factor[-judged:, -judged:])
            self._cells.append((members, factor, corner / np.einsum("ij,ij->j", corner, corner)))

    def __call__(self, targets: Array) -> Array:
        result = targets.copy()
        for members, factor, corner in self._cells:
            result[members[-len(corner) :]] -= corner.T @ whiten(factor, targets[members])[-len(corner) :]
        return result


class _Cues:
    """What the other labels say for each class. A label's own `beliefs` may change once its cues have been read."""

    def __init__(self, data: TrainingSet, points: Points, process: _LeftOut, beliefs: Array, *, certain: bool) -> None:
        self._data, self._points, self._beliefs = data, points, beliefs
        self._shares, self._counts = beliefs.mean(axis=0), data.counts()[:, None]
        self._local = process(beliefs - self._shares)
        both = slice(2 * points.width)
        if certain:
            self._sums = np.hsplit(sums_by(data.labels, points.features, data.classes)[:, both], 2)
        else:
            self._sums = np.hsplit(beliefs.T @ points.features[:, both], 2)
        self._lengths = [(sums**2).sum(axis=1, keepdims=True) for sums in self._sums]

    def of(self, which: Array | slice) -> Array:
        """[cues, classes, labels]."""
        points, shares = self._points[which], np.ascontiguousarray(self._beliefs[which].T)
        local = np.ascontiguousarray((self._local[which] + self._shares).T)
        cues = [np.log(local + np.sqrt(local**2 + 0.01))]  # a soft logarithm, as regression strays below zero
        # The centres see what a neighbourhood cannot: that a label is absurd, and not merely the second best.
        halves = np.hsplit(points.features[:, : 2 * points.width], 2)
        for features, sums, lengths in zip(halves, self._sums, self._lengths, strict=True):
            cues.append(without_self(sums @ features.T, lengths, shares))
        cues.append(self._counts == (np.arange(len(shares))[:, None] == self._data.labels[which]))
        if points.prior is not None:
            cues.append(np.log(points.prior.T + np.float32(1e-5)))
        return np.array(cues, np.float32, order="C")


def _weights(cues: Array, labels: Array, weights: Array, error: float) -> tuple[Array, float]:
    """The weights of a softmax over [cues, classes, labels], and the share of labels that are wrong at random.

    By expectation-maximisation with one Newton step a turn, from the values given.
    """
    count, classes = cues.shape[:2]
    cues, each = np.ascontiguousarray(cues), np.arange(len(labels))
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
