"""The Gaussian process's doubt about the candidates, and how labelling one would settle the others."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from whichnext.services.model_training.evidence import scouting
from whichnext.services.model_training.gp import targets
from whichnext.services.model_training.gp.kernel import Spread
from whichnext.services.model_training.gp.process import process_for
from whichnext.services.model_training.learner import Points, TrainingSet
from whichnext.services.model_training.tagging.process import tag_process_for
from whichnext.shared.arrays import Array, largest, squared_distances, top_gap
from whichnext.shared.cache import lazy

SHORTLIST = 1024
DISCOVERY = 10.0
_MIXERS = np.random.default_rng(0).integers(2**63, size=8, dtype=np.uint64)
_SETTLED = 0.15  # below this chance of a new class, the labels say enough about the classes to scout without names


@dataclass(frozen=True)
class Scene:
    """What one selection chooses from."""

    candidates: Points
    held: Points
    count: int
    near: float  # as in `Survey`
    apart: Array  # likewise, for the candidates


@dataclass(frozen=True)
class Posterior:
    all_scores: Array  # [N, classes] for every candidate; the rest is for the shortlist
    shortlist: Array
    doubt: Array
    weights: Array
    covariance: Array
    noise: float
    twins: Array
    near_labelled: Array
    near_held: Array
    scouts: Array


def posterior(data: TrainingSet, scene: Scene) -> Posterior:
    process = process_for(data)
    mean, noise, unseen = process.mean, process.spread.kernel.noise, targets.unseen_share(data.labels)
    similar = mean.support.similar(scene.candidates)
    scores = mean.scores(scene.candidates, similar)
    view = _View(data, scene, data.rows[: len(mean.support)], similar, scores)

    def doubt_and_weight(which: Array | slice, variance: Array) -> tuple[Array, Array]:
        doubt = 2 * ndtr(-top_gap(scores[which]) / np.sqrt(process.amplitude * np.maximum(variance, 1e-6)))
        # While new classes keep turning up, an image that fits no known class well is worth asking about.
        novelty = np.clip(1 - scores[which].max(axis=1), 0, 1) ** 2
        return doubt, doubt + DISCOVERY * unseen * novelty

    # The nearest label alone bounds the variance, at no further cost.
    rough = doubt_and_weight(slice(None), 1 - view.closest**2 / (1 + noise))[1]
    shortlist, scouts = view.shortlist(rough, scout=mean.name_weight > 0.5 or unseen < _SETTLED)
    variance, covariance = view.given_held(process.spread, shortlist, mean.support.similar(scene.held))
    doubt, weights = doubt_and_weight(shortlist, variance)
    return Posterior(scores, shortlist, doubt, weights, covariance, noise, *view.repeats(shortlist), scouts)


def tag_posterior(data: TrainingSet, scene: Scene) -> Posterior:
    """An image weighs the sum of its tags' variances, each over how common that tag is in the pool and the labels."""
    process = tag_process_for(data)
    model, counts = process.model, data.counts()
    similar = model.support.similar(scene.candidates)
    chances = model.probabilities(scene.candidates, similar)
    view = _View(data, scene, process.rows, similar, chances)
    variances = chances * (1 - chances)
    weights = variances @ ((chances.sum(axis=0) + counts + 1) * (counts + 1)) ** -0.5
    # Drawn in proportion to weight: the heaviest alone would all come from a few corners of the pool.
    drawn = weights / np.random.default_rng(data.seed).exponential(size=len(weights))
    shortlist, scouts = view.shortlist(drawn, scout=len(data) > data.classes)
    _, covariance = view.given_held(process.spread, shortlist, model.support.similar(scene.held))
    doubt, noise = 4 * variances[shortlist].max(axis=1), process.spread.kernel.noise
    return Posterior(chances, shortlist, doubt, weights[shortlist], covariance, noise, *view.repeats(shortlist), scouts)


@dataclass(frozen=True)
class _View:
    """The candidates as the labels see them."""

    data: TrainingSet
    scene: Scene
    support: Array  # rows
    similar: Array  # [N, support] the kernel
    scores: Array

    @lazy
    def closest(self) -> Array:
        return np.asarray(self.similar.max(axis=1, initial=0))

    @lazy
    def twins(self) -> Array:
        """The first candidate with the same features as each, or -1 where a held or labelled image has them."""
        own, held = self.scene.candidates.own, self.scene.held.own
        twins, first = np.arange(len(own)), {row.tobytes(): -1 for row in held}
        # Only those that share their first few features with another need comparing in full.
        starts = np.vstack([own[:, :8], held[:, :8]]).view(np.uint32).astype(np.uint64)
        _, kind, counts = np.unique(
            (starts * _MIXERS[: starts.shape[1]]).sum(axis=1), return_inverse=True, return_counts=True
        )
        for index in np.flatnonzero(counts[kind[: len(own)]] > 1).tolist():
            twins[index] = first.setdefault(own[index].tobytes(), index)
        return np.where(self.closest >= 1, -1, twins)

    def shortlist(self, worth: Array, *, scout: bool) -> tuple[Array, Array]:
        """The candidates of most worth and the scouts; and for each turn, its scout's position among those."""
        scene, repeated = self.scene, self.twins != np.arange(len(worth))
        turns = scouting.turns(len(self.data) + len(scene.held), scene.count)
        found, scouts = np.empty(0, np.int64), np.full(scene.count, scouting.NOBODY)
        if scout and len(turns):
            strange = scouting.strangeness(scene.candidates, self.scores, scene.apart, tagged=self.data.tagged)
            strange[repeated] = -np.inf
            found = scouting.scouts(scene.candidates, strange, scene.held, self._nearest_label, len(turns))
        shortlist = np.union1d(largest(np.where(repeated, -1, worth), max(SHORTLIST, 3 * scene.count // 2)), found)
        scouts[turns[: len(found)]] = np.searchsorted(shortlist, found)
        return shortlist, scouts

    def repeats(self, which: Array) -> tuple[Array, Array, Array]:
        """Their twins, and whether each is a near duplicate of a labelled image, and of a held one."""
        own, near = self.scene.candidates.own[which], self.scene.near
        gaps = own - self._nearest_label(which)[:, : own.shape[1]]
        held = squared_distances(own, self.scene.held.own).min(axis=1, initial=np.inf)
        return self.twins[which], np.einsum("ij,ij->i", gaps, gaps) <= near, held <= near

    def given_held(self, spread: Spread, which: Array, held_similar: Array) -> tuple[Array, Array]:
        """The variance given the labels, and the covariance given the held images too, which needs no label."""
        size, held = len(which), self.scene.held
        features = np.vstack([self.scene.candidates.features[which], held.features])
        joint = spread.covariance(features, np.vstack([self.similar[which], held_similar]))
        scale, directions = np.linalg.eigh(joint[size:, size:])  # rounding can leave it slightly indefinite
        settled = (directions / np.sqrt(np.maximum(scale, 0) + np.float32(spread.kernel.noise))).T @ joint[size:, :size]
        return np.diag(joint)[:size], joint[:size, :size] - settled.T @ settled if len(held) else joint

    def _nearest_label(self, which: Array) -> Array:
        """Its whitened and smoothed features for each of these candidates; zeros while there is no label."""
        width = 2 * self.scene.candidates.width
        if not len(self.support):
            return np.zeros((len(which), width), np.float32)
        nearest, each = np.unique(self.similar[which].argmax(axis=1), return_inverse=True)
        return np.asarray(self.data.locate(self.support[nearest]).features[each, :width])
