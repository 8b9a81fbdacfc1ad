"""The Gaussian process's doubt about the candidates, and how labelling one would settle the others."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from whichnext.services.model_training.gp import targets
from whichnext.services.model_training.gp.kernel import Spread
from whichnext.services.model_training.gp.process import process_for
from whichnext.services.model_training.learner import Points, TrainingSet
from whichnext.services.model_training.tagging.process import tag_process_for
from whichnext.shared.arrays import Array, largest, top_gap

SHORTLIST = 1024
DISCOVERY = 10.0


@dataclass(frozen=True)
class Posterior:
    all_scores: Array  # [N, classes] for every candidate; the rest is for the shortlist
    shortlist: Array
    doubt: Array
    weights: Array
    covariance: Array
    noise: float
    twins: Array


def posterior(data: TrainingSet, candidates: Points, held: Points, count: int) -> Posterior:
    process = process_for(data)
    mean, unseen = process.mean, targets.unseen_share(data.labels)
    similar = mean.similar(candidates)
    scores = mean.scores(candidates, similar)
    twins = _twins(candidates, held, similar)

    def doubt_and_weight(which: Array | slice, variance: Array) -> tuple[Array, Array]:
        doubt = 2 * ndtr(-top_gap(scores[which]) / np.sqrt(process.amplitude * np.maximum(variance, 1e-6)))
        # While new classes keep turning up, an image that fits no known class well is worth asking about.
        novelty = np.clip(1 - scores[which].max(axis=1), 0, 1) ** 2
        return doubt, doubt + DISCOVERY * unseen * novelty

    # The nearest label alone bounds the variance, at no further cost.
    rough = doubt_and_weight(slice(None), 1 - similar.max(axis=1, initial=0) ** 2 / (1 + mean.kernel.noise))[1]
    shortlist = _shortlist(rough, twins, count)
    variance, covariance = _given_held(
        process.spread, candidates[shortlist], similar[shortlist], held, mean.similar(held)
    )
    doubt, weights = doubt_and_weight(shortlist, variance)
    return Posterior(scores, shortlist, doubt, weights, covariance, mean.kernel.noise, twins[shortlist])


def tag_posterior(data: TrainingSet, candidates: Points, held: Points, count: int) -> Posterior:
    """An image weighs the sum of its tags' variances, each over how common that tag is in the pool and the labels."""
    process = tag_process_for(data)
    model, counts = process.model, data.counts()
    similar = model.similar(candidates)
    chances, twins = model.probabilities(candidates, similar), _twins(candidates, held, similar)
    variances = chances * (1 - chances)
    weights = variances @ ((chances.sum(axis=0) + counts + 1) * (counts + 1)) ** -0.5
    # Drawn in proportion to weight: the heaviest alone would all come from a few corners of the pool.
    shortlist = _shortlist(weights / np.random.default_rng(data.seed).exponential(size=len(weights)), twins, count)
    _, covariance = _given_held(process.spread, candidates[shortlist], similar[shortlist], held, model.similar(held))
    doubt = 4 * variances[shortlist].max(axis=1)
    return Posterior(chances, shortlist, doubt, weights[shortlist], covariance, model.kernel.noise, twins[shortlist])


def _shortlist(worth: Array, twins: Array, count: int) -> Array:
    repeated = twins != np.arange(len(twins))
    return np.sort(largest(np.where(repeated, -1, worth), max(SHORTLIST, 3 * count // 2)))


def _given_held(
    spread: Spread, points: Points, similar: Array, held: Points, held_similar: Array
) -> tuple[Array, Array]:
    """The variance given the labels, and the covariance given the held images too, for which no label is needed."""
    size = len(points)
    joint = spread.covariance(np.vstack([points.features, held.features]), np.vstack([similar, held_similar]))
    scale, directions = np.linalg.eigh(joint[size:, size:])  # rounding can leave it slightly indefinite
    settled = (directions / np.sqrt(np.maximum(scale, 0) + np.float32(spread.kernel.noise))).T @ joint[size:, :size]
    return np.diag(joint)[:size], joint[:size, :size] - settled.T @ settled if len(held) else joint


def _twins(candidates: Points, held: Points, similar: Array) -> Array:
    """The first candidate with the same features as each, or -1 where a held or labelled image has them."""
    first = {row.tobytes(): -1 for row in held.own}
    twins = np.array([first.setdefault(row.tobytes(), index) for index, row in enumerate(candidates.own)])
    return np.where(similar.max(axis=1, initial=0) >= 1, -1, twins)
