"""What a learner is."""

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from whichnext.services.model_training.histograms import Histograms
from whichnext.services.model_training.shelf import Shelf
from whichnext.shared.arrays import Array
from whichnext.shared.cache import lazy
from whichnext.shared.options import NoOptions


@dataclass(frozen=True)
class Points:
    features: Array  # [N, F]: `own`, the same smoothed over the pool's neighbour graph, and the plain embedding
    width: int  # of `own`
    prior: Array | None  # [N, classes] from the names, if the encoder reads them: probabilities, or for tags logits
    objects: Array | None = None  # [N, objects] the detector's scores, if the encoder has one
    histograms: Histograms | None = None  # the whole vectors, if they are histograms
    recurring: tuple[Hashable, Array] | None = None  # see `TrainingSet.recurring`

    @property
    def own(self) -> Array:
        """[N, width] of unit length: the encoder's views, centred, reduced and whitened over the pool."""
        return self.features[:, : self.width]

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, which: Array | slice) -> "Points":
        def part(whole: Any) -> Any:
            return None if whole is None else whole[which]

        return Points(self.features[which], self.width, part(self.prior), part(self.objects), part(self.histograms))

    def cosines(self, other: "Points") -> Array:
        """[N, len(other)] between the whole vectors where both sides have histograms, and else between `own`."""
        if self.histograms is None or other.histograms is None:
            return np.asarray(self.own @ other.own.T)
        return self.histograms.cosines(other.histograms)


@dataclass(frozen=True)
class TrainingSet:
    rows: Array  # [L] names each labelled image, in the order of arrival
    labels: Array  # [L] from 0 to classes - 1; or for tags, [L, classes] of 1, 0 and UNKNOWN
    classes: int
    blocks: list[int]  # the widths of the stretches of a feature row
    seed: int
    locate: Callable[[Array], Points]  # rows to points
    context: Hashable  # where two sets share this, equal rows have equal points
    shelf: Shelf | None = None  # a project's whole set has one

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: Array | slice) -> "TrainingSet":
        return replace(self, rows=self.rows[which], labels=self.labels[which], shelf=None)

    @lazy
    def key(self) -> Hashable:
        """Equal for sets on which a fit gives the same result."""
        digest = hashlib.sha256(np.ascontiguousarray(self.rows).data)
        digest.update(np.ascontiguousarray(self.labels).data)
        return self.context, self.classes, self.tagged, digest.digest()

    def recurring(self, role: str, rows: Array) -> Points:
        """Points of which most will have this role in the next round too, so that their kernel values are kept."""
        return replace(self.locate(rows), recurring=((self.context, role), rows))

    def points(self) -> Points:
        return self.locate(self.rows)

    @property
    def tagged(self) -> bool:
        return self.labels.ndim == 2

    def members(self, label: int) -> Array:
        """[L] whether each image is of that class, or has that tag."""
        return np.asarray(self.labels[:, label] == 1 if self.tagged else self.labels == label)

    def counts(self) -> Array:
        """[classes] how many images are of each class, or have each tag."""
        return self._counts.copy()

    @lazy
    def _counts(self) -> Array:
        if self.tagged:
            return np.asarray((self.labels == 1).sum(axis=0, dtype=np.int32), np.int64)
        return np.bincount(self.labels, minlength=self.classes)

    def varied(self) -> bool:
        """Whether there is anything to tell apart."""
        if self.tagged:
            return bool(self.labels.max(initial=0) == 1 and not self.labels.all())
        return bool(len(self) and self.labels.min() < self.labels.max())

    def at_most(self, count: int) -> "TrainingSet":
        """A sample that takes from every class in turn, so that rare ones stay whole.

        An image with tags stands for its rarest. The newest quarter of such a sample is always in it.
        """
        if len(self) <= count:
            return self
        groups = self.labels
        if self.tagged:
            rarity = np.argsort(np.argsort(self.counts()))
            images, tags = np.divmod(np.flatnonzero(self.labels == 1), self.classes)
            groups = np.full(len(self), self.classes)
            np.minimum.at(groups, images, rarity[tags])
        order = np.random.default_rng(self.seed).permutation(len(self))
        order = order[np.argsort(groups[order], kind="stable")]
        turn = np.arange(len(self)) - np.searchsorted(groups[order], groups[order])
        turn[self.tagged & (order >= len(self) - count // 4)] = -1
        return self[np.sort(order[np.argsort(turn, kind="stable")[:count]])]


@dataclass(frozen=True)
class Fitted:
    """All that is stored of a model."""

    parameters: dict[str, Array]
    support: Array = field(default_factory=lambda: np.empty(0, np.int64))  # rows that prediction needs


Predictor = Callable[[Points], Array]


@dataclass(frozen=True)
class Learner:
    """`fit` gets at least two different labels, unless the learner `starts_cold`."""

    description: str
    fit: Callable[[TrainingSet, Any], Fitted]  # the labels, and an instance of `options`
    predictor: Callable[[dict[str, Array], Points], Predictor]  # parameters and support; gives probabilities
    options: type[NoOptions] = NoOptions
    starts_cold: bool = False  # it can work from class names or a single class
    for_tags: "Learner | None" = None  # what stands in for it where images have tags


def one_hot(labels: Array, classes: int) -> Array:
    return np.asarray(labels[:, None] == np.arange(classes), np.float32)


def log_losses(factors: Array, scores: Array, labels: Array) -> Array:
    """For each factor from scores, [N, classes], to logits: the labels' total log loss."""
    behind = scores - scores.max(axis=1, keepdims=True).astype(np.float64)
    own = behind[np.arange(len(labels)), labels].sum()
    return np.array([np.log(np.exp(factor * behind).sum(axis=1)).sum() - factor * own for factor in factors])


def softmax_layer(classes: int, seen: Array, rows: Array, intercepts: Array) -> dict[str, Array]:
    """scikit-learn's last layer, which knows only the classes seen and of two only the second, over all classes."""
    weights, bias = np.zeros((classes, rows.shape[1])), np.full(classes, -np.inf)
    bias[seen] = 0
    weights[seen[-len(rows) :]], bias[seen[-len(rows) :]] = rows, intercepts
    return {"weights": weights, "bias": bias}
