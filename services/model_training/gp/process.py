"""Gaussian-process regression: exact up to SUPPORT labels, and from then on with those as inducing points."""

import threading
from collections import deque
from dataclasses import dataclass

import numpy as np

from whichnext.services.model_training.gp import calibration, targets, tuning
from whichnext.services.model_training.gp.kernel import Kernel, Spread, cholesky, similarity, whiten
from whichnext.services.model_training.learner import Points, TrainingSet
from whichnext.shared.arrays import Array
from whichnext.shared.cache import Recent

SUPPORT = 2048
_BLOCK = 128
_JITTER = 1e-3


@dataclass(frozen=True)
class Mean:
    """All that scoring needs."""

    kernel: Kernel
    support: Array  # [M, D] scaled features
    coefficients: Array  # [M, classes]
    name_weight: float

    def scores(self, points: Points, similar: Array) -> Array:
        """Rows sum to one, but are not probabilities. `similar` is `self.similar(points)`."""
        scores: Array = similar @ self.coefficients + np.float32(1 / self.coefficients.shape[1])
        return scores if points.prior is None else scores + np.float32(self.name_weight) * targets.centred(points.prior)

    def similar(self, points: Points) -> Array:
        return similarity(self.kernel.scaled(points.features), self.support)


@dataclass(frozen=True)
class Process:
    mean: Mean
    spread: Spread
    amplitude: float  # the signal's variance, where the kernel's is one
    sharpness: float  # from scores to logits


def _tuning_targets(data: TrainingSet, factor: Array) -> tuple[Array, float]:
    prior = data.points().prior
    wanted = targets.residuals(data.labels, data.classes, prior, targets.name_weight(factor, data.labels, prior))
    # One-hot columns are far from independent, and a class seen once says nothing of what its members share.
    return wanted, min(len(np.unique(data.labels)) - 1, 8) * (1 - targets.unseen_share(data.labels))


_RECIPE = tuning.Recipe(first=0.3, other=0.54, smoothed=0.33, unwhitened=0.15, noise=0.03, targets=_tuning_targets)
_processes: Recent[Process] = Recent(4)


def process_for(data: TrainingSet) -> Process:
    return _processes.get(data.key, lambda: _exact(data) if len(data) <= SUPPORT else _sparse(data))


def _exact(data: TrainingSet) -> Process:
    kernel, points = tuning.kernel_for(data, _RECIPE), data.points()
    support = kernel.scaled(points.features)
    factor = cholesky(similarity(support, support), kernel.noise)
    weight = targets.name_weight(factor, data.labels, points.prior)
    whitened = whiten(factor, targets.residuals(data.labels, data.classes, points.prior, weight))
    amplitude = (float(np.sum(whitened**2)) + 1) / (len(data) + 1) / data.classes
    mean = Mean(kernel, support, whiten(factor, whitened, back=True), weight)
    return Process(
        mean, Spread(kernel, factor), amplitude, calibration.sharpness(factor, mean.coefficients, data.labels)
    )


class _Sums:
    """What the labels say about the inducing points, added up in fixed blocks.

    Whole blocks are remembered. The order of addition is fixed, so remembering changes no result.
    """

    def __init__(self, first: TrainingSet) -> None:
        self.start = _exact(first)
        self.factor = cholesky(similarity(self.start.mean.support, self.start.mean.support), _JITTER)
        self._lock = threading.Lock()
        self._nothing = first[:0], self._terms(first[:0])
        # A selection may still be at work on an older version, so the last few are kept.
        self._remembered = deque([self._nothing], maxlen=4)

    def over(self, data: TrainingSet) -> tuple[Array, Array]:
        with self._lock:
            usable = [known for known in self._remembered if data[: len(known[0])].key == known[0].key]
            seen, totals = max(usable, key=lambda known: len(known[0]), default=self._nothing)
            while (end := len(seen) + _BLOCK) <= len(data):
                seen, totals = data[:end], self._plus(totals, data[len(seen) : end])
                self._remembered.append((seen, totals))
        return self._plus(totals, data[len(seen) :])

    def _plus(self, totals: tuple[Array, Array], data: TrainingSet) -> tuple[Array, Array]:
        outer, inner = self._terms(data)
        outer += totals[0]
        return outer, inner + totals[1]

    def _terms(self, data: TrainingSet) -> tuple[Array, Array]:
        points, mean = data.points(), self.start.mean
        basis = whiten(self.factor, mean.similar(points).T)
        return basis @ basis.T, basis @ targets.residuals(data.labels, data.classes, points.prior, mean.name_weight)


_sums: Recent[_Sums] = Recent(2)


def _sparse(data: TrainingSet) -> Process:
    """The deterministic training conditional (Seeger, Williams and Lawrence, 2003)."""
    sums = _sums.get(data[:SUPPORT].key, lambda: _Sums(data[:SUPPORT]))
    outer, inner = sums.over(data)
    start = sums.start.mean
    precision = cholesky(outer, start.kernel.noise)
    coefficients = whiten(sums.factor, whiten(precision, whiten(precision, inner), back=True), back=True)
    mean = Mean(start.kernel, start.support, coefficients, start.name_weight)
    return Process(mean, Spread(start.kernel, sums.factor, precision), sums.start.amplitude, sums.start.sharpness)
