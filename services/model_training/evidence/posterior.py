"""The Gaussian process's doubt about the candidates, and how labelling one would settle the others."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from whichnext.services.model_training.gp import targets
from whichnext.services.model_training.gp.process import process_for
from whichnext.services.model_training.learner import Points, TrainingSet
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
    repeated = twins != np.arange(len(twins))
    shortlist = np.sort(largest(np.where(repeated, -1, rough), max(SHORTLIST, 3 * count // 2)))

    size = len(shortlist)
    both = Points(np.vstack([candidates.features[shortlist], held.features]), held.width, None)
    joint = process.covariance(both, np.vstack([similar[shortlist], mean.similar(held)]))
    doubt, weights = doubt_and_weight(shortlist, np.diag(joint)[:size])
    # Conditioning needs no label, so images that others hold already count as asked.
    spread, directions = np.linalg.eigh(joint[size:, size:])  # rounding can leave it slightly indefinite
    settled = (directions / np.sqrt(np.maximum(spread, 0) + np.float32(mean.kernel.noise))).T @ joint[size:, :size]
    covariance = joint[:size, :size] - settled.T @ settled if len(held) else joint
    return Posterior(scores, shortlist, doubt, weights, covariance, mean.kernel.noise, twins[shortlist])


def _twins(candidates: Points, held: Points, similar: Array) -> Array:
    """The first candidate with the same features as each, or -1 where a held or labelled image has them."""
    first = {row.tobytes(): -1 for row in held.own}
    twins = np.array([first.setdefault(row.tobytes(), index) for index, row in enumerate(candidates.own)])
    return np.where(similar.max(axis=1, initial=0) >= 1, -1, twins)
