"""Gaussian-process regression of each tag around what its name and its frequency predict."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from whichnext.services.model_training.gp import tuning
from whichnext.services.model_training.gp.kernel import Kernel, Spread, cholesky, inverted, similarity
from whichnext.services.model_training.gp.support import Support
from whichnext.services.model_training.learner import Points, TrainingSet
from whichnext.services.model_training.tagging.names import usual_logit
from whichnext.services.model_training.tagging.sigmoids import Belief, fit_sigmoids, logits
from whichnext.shared.arrays import Array
from whichnext.shared.cache import PerProject, bytes_in
from whichnext.shared.contracts.training import UNKNOWN

MOST_LABELS = 5000

_RARE_LIFT = 0.2  # logits for each factor e that a tag is rarer than the usual; common ones would crowd it out
_CALIBRATION = Belief(mean=(1.4, 0.3), common=(0.5, 0.5), own=(0.03, 0.05))


@dataclass(frozen=True)
class TagModel:
    """All that scoring needs."""

    support: Support
    coefficients: Array  # [M, tags]
    trust: Array  # [2, tags] from the names' logits to the prior's
    calibration: Array  # [2, tags] from `_log_odds` to logits

    def probabilities(self, points: Points, similar: Array) -> Array:
        """`similar` is `support.similar(points)`."""
        prior = expit(logits(self.trust, _said(points, self.trust.shape[1])))
        scores = prior + _amplitude(prior) * (similar @ self.coefficients)
        return np.asarray(expit(logits(self.calibration, _log_odds(scores))))


@dataclass(frozen=True)
class TagProcess:
    model: TagModel
    rows: Array  # of the support
    spread: Spread


_processes: PerProject[TagProcess] = PerProject(2, 256, lambda one: bytes_in(one.model, one.model.support, one.spread))


def tag_process_for(data: TrainingSet) -> TagProcess:
    return _processes.get(data.key, lambda: _fit(data.at_most(MOST_LABELS), tuning.kernel_for(data, _RECIPE)))


def _fit(data: TrainingSet, kernel: Kernel) -> TagProcess:
    data = data[_known_first(data.labels != UNKNOWN)]
    points = data.recurring("labels", data.rows)
    support = Support.of(kernel, points)
    gram = support.similar(points)
    factor = cholesky(gram, kernel.noise)
    trust, prior, wanted = _targets(points, data.labels)
    coefficients, left_out = _regress(gram, kernel.noise, factor, wanted, data.labels != UNKNOWN)
    calibration = fit_sigmoids(_log_odds(prior + _amplitude(prior) * left_out), data.labels, _CALIBRATION)
    log_counts = np.log(data.counts() + 1)
    calibration[1] -= _RARE_LIFT * (log_counts - np.average(log_counts, weights=data.counts() + 1))
    return TagProcess(TagModel(support, coefficients, trust, calibration), data.rows, Spread(kernel, factor))


def left_out_logits(data: TrainingSet, cells: Callable[[Array], Iterable[tuple[Array, int]]]) -> Array:
    """[labels, tags] what the others say of each image. `cells` gives neighbourhoods, and how many to judge in each."""
    points, kernel, known = data.points(), tuning.kernel_for(data, _RECIPE), data.labels != UNKNOWN
    _, prior, wanted = _targets(points, data.labels)
    left_out = np.empty_like(wanted)
    for members, judged in cells(points.own):
        order = _known_first(known[members])
        cell, scaled = members[order], kernel.scaled(points.features[members[order]])
        gram = similarity(scaled, scaled)
        found = _regress(gram, kernel.noise, cholesky(gram, kernel.noise), wanted[cell], known[cell])[1]
        left_out[cell[order < judged]] = found[order < judged]
    odds = _log_odds(prior + _amplitude(prior) * left_out)
    return logits(fit_sigmoids(odds, data.labels, _CALIBRATION), odds)


def _regress(gram: Array, noise: float, factor: Array, wanted: Array, known: Array) -> tuple[Array, Array]:
    """Coefficients and leave-one-out predictions, each tag from the images where it is known.

    One factor serves every tag that is known on the first so many images, as tags that were added later are.
    """
    leading = np.logical_and.accumulate(known, axis=0)
    inverse = inverted(factor)
    coefficients = inverse.T @ (leading * (inverse @ wanted))
    np.square(inverse, out=inverse)
    masks, which = np.unique(leading.sum(axis=0), return_inverse=True)
    precision = (inverse.T @ (np.arange(len(known))[:, None] < masks).astype(np.float32))[:, which]
    left_out = wanted - coefficients / np.where(leading, precision, 1)
    if len(rest := np.flatnonzero((leading != known).any(axis=0))):
        rows = _known_first(known[:, rest])[: np.count_nonzero(known[:, rest].any(axis=1))]
        cells, part = np.ix_(rows, rest), gram[np.ix_(rows, rows)]
        coefficients[:, rest] = 0
        coefficients[cells], left_out[cells] = _regress(part, noise, cholesky(part, noise), wanted[cells], known[cells])
    return coefficients, left_out


def _known_first(known: Array) -> Array:
    """An order of the images in which at least the most often known tag is known on the first so many."""
    partly = np.flatnonzero(~known.all(axis=0))
    keys = ~known[:, partly[np.argsort(known[:, partly].sum(axis=0), kind="stable")]]
    return np.lexsort(keys.T) if len(partly) else np.arange(len(known))


def _said(points: Points, tags: int) -> Array:
    """What the names add to the usual logit."""
    return (
        np.zeros((len(points), tags), np.float32)
        if points.prior is None
        else points.prior - np.float32(usual_logit(tags))
    )


def _targets(points: Points, labels: Array) -> tuple[Array, Array, Array]:
    """How far to trust the names, the prior that follows, and what it leaves to explain."""
    tags = labels.shape[1]
    said = _said(points, tags)
    belief = Belief(mean=(1, usual_logit(tags)), common=(0.4, 2), own=(0.15, 1.5 if points.prior is None else 0.6))
    trust = fit_sigmoids(said, labels, belief)
    prior = expit(logits(trust, said))
    return trust, prior, (labels != UNKNOWN) * (labels - prior) / _amplitude(prior)


def _amplitude(prior: Array) -> Array:
    """A neighbour's label counts for more where the prior is in doubt."""
    return np.asarray(np.sqrt(np.sqrt(prior * (1 - prior) + 0.005)))


def _log_odds(scores: Array) -> Array:
    """Of regression scores, which stray beyond 0 and 1."""
    above, below = scores + np.sqrt(scores**2 + 0.03**2), 1 - scores + np.sqrt((1 - scores) ** 2 + 0.3**2)
    return np.asarray(np.log(np.maximum(above, 1e-6) / below))


def _tuning_targets(data: TrainingSet, _factor: Array) -> tuple[Array, float]:
    """Mostly absent tags are far from Gaussian, and at full weight would make the kernel too narrow."""
    return _targets(data.points(), data.labels)[2], 1


_RECIPE = tuning.Recipe(first=0.6, other=0.7, smoothed=0.33, unwhitened=0.4, noise=0.1, targets=_tuning_targets)
