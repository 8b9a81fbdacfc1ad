"""Gaussian-process regression: exact up to SUPPORT labels, and from then on with those as inducing points."""

from dataclasses import dataclass, replace

import numpy as np

from whichnext.services.model_training.gp import calibration, targets, tuning
from whichnext.services.model_training.gp.kernel import Spread, cholesky, whiten
from whichnext.services.model_training.gp.sums import Sums
from whichnext.services.model_training.gp.support import Support
from whichnext.services.model_training.learner import Points, TrainingSet
from whichnext.shared.arrays import Array
from whichnext.shared.cache import PerProject, bytes_in

SUPPORT = 2048
_JITTER = 1e-3


@dataclass(frozen=True)
class Mean:
    """All that scoring needs."""

    support: Support
    coefficients: Array  # [M, classes]
    name_weight: float

    def scores(self, points: Points, similar: Array) -> Array:
        """Rows sum to one, but are not probabilities. `similar` is `support.similar(points)`."""
        scores: Array = similar @ self.coefficients + np.float32(1 / self.coefficients.shape[1])
        return scores if points.prior is None else scores + np.float32(self.name_weight) * targets.centred(points.prior)


@dataclass(frozen=True)
class Process:
    mean: Mean
    spread: Spread
    amplitude: float  # the signal's variance, where the kernel's is one
    sharpness: float  # from scores to logits

    @property
    def nbytes(self) -> int:
        return bytes_in(self.mean, self.mean.support, self.spread)


def _tuning_targets(data: TrainingSet, factor: Array) -> tuple[Array, float]:
    prior = data.points().prior
    wanted = targets.residuals(data.labels, data.classes, prior, targets.name_weight(factor, data.labels, prior))
    # One-hot columns are far from independent, and a class seen once says nothing of what its members share.
    return wanted, min(len(np.unique(data.labels)) - 1, 8) * (1 - targets.unseen_share(data.labels))


_RECIPE = tuning.Recipe(first=0.3, other=0.54, smoothed=0.33, unwhitened=0.15, noise=0.03, targets=_tuning_targets)
_processes: PerProject[Process] = PerProject(3, 128, lambda process: process.nbytes)


def process_for(data: TrainingSet) -> Process:
    return _processes.get(data.key, lambda: _exact(data) if len(data) <= SUPPORT else _sparse(data))


def _exact(data: TrainingSet) -> Process:
    kernel, points = tuning.kernel_for(data, _RECIPE), data.recurring("labels", data.rows)
    support = Support.of(kernel, points)
    factor = cholesky(support.similar(points), kernel.noise)
    weight = targets.name_weight(factor, data.labels, points.prior)
    whitened = whiten(factor, targets.residuals(data.labels, data.classes, points.prior, weight))
    amplitude = (float(np.sum(whitened**2)) + 1) / (len(data) + 1) / data.classes
    mean = Mean(support, whiten(factor, whitened, back=True), weight)
    return Process(
        mean, Spread(kernel, factor), amplitude, calibration.sharpness(factor, mean.coefficients, data.labels)
    )


class _Inducing:
    """The first labels, as the points through which all later ones speak."""

    def __init__(self, first: TrainingSet) -> None:
        self.start = _exact(first)
        support = self.start.mean.support
        gram = support.similar(first.recurring("labels", first.rows))
        self.factor = cholesky(gram, _JITTER)
        # From the factor, or rounding could leave the posterior more doubtful than the prior.
        exact = self.factor.astype(np.float64)
        self.prior = support.kernel.noise * (exact @ exact.T).T
        self.sums = Sums(support)


_inducing: PerProject[_Inducing] = PerProject(1, 256, lambda one: bytes_in(one, one.sums))


def _sparse(data: TrainingSet) -> Process:
    """The deterministic training conditional (Seeger, Williams and Lawrence, 2003)."""
    first = data[:SUPPORT]
    inducing = _inducing.get(first.key, lambda: _Inducing(first))
    start, kernel = inducing.start, inducing.start.spread.kernel
    outer, inner = inducing.sums.over(data, start.mean.name_weight)
    outer += inducing.prior
    precision = cholesky(outer, 0, overwrite=True)
    coefficients = whiten(precision, whiten(precision, inner), back=True).astype(np.float32)
    spread = Spread(kernel, inducing.factor, precision.astype(np.float32))
    return replace(start, mean=replace(start.mean, coefficients=coefficients), spread=spread)
