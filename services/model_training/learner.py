"""What a learner is."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from whichnext.shared.arrays import Array
from whichnext.shared.options import NoOptions


@dataclass(frozen=True)
class Points:
    features: Array  # [N, F]: `own`, the same smoothed over the pool's neighbour graph, and the plain embedding
    width: int  # of `own`
    prior: Array | None  # [N, classes] from the class names, if the encoder reads them

    @property
    def own(self) -> Array:
        """[N, width] of unit length: the encoder's views, centred, reduced and whitened over the pool."""
        return self.features[:, : self.width]

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, which: Array | slice) -> "Points":
        return Points(self.features[which], self.width, None if self.prior is None else self.prior[which])


@dataclass(frozen=True)
class TrainingSet:
    rows: Array  # [L] names each labelled image, in the order of arrival
    labels: Array  # [L] from 0 to classes - 1
    classes: int
    blocks: list[int]  # the widths of the stretches of a feature row
    seed: int
    locate: Callable[[Array], Points]  # rows to points
    context: Hashable  # where two sets share this, equal rows have equal points

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: Array | slice) -> "TrainingSet":
        return replace(self, rows=self.rows[which], labels=self.labels[which])

    @property
    def key(self) -> Hashable:
        """Equal for sets on which a fit gives the same result."""
        return self.context, self.classes, self.rows.tobytes(), self.labels.tobytes()

    def points(self) -> Points:
        return self.locate(self.rows)

    def at_most(self, count: int) -> "TrainingSet":
        """A sample that takes from every class in turn, so that rare ones stay whole."""
        if len(self) <= count:
            return self
        order = np.random.default_rng(self.seed).permutation(len(self))
        order = order[np.argsort(self.labels[order], kind="stable")]
        turn = np.arange(len(self)) - np.searchsorted(self.labels[order], self.labels[order])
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


def one_hot(labels: Array, classes: int) -> Array:
    return np.asarray(labels[:, None] == np.arange(classes), np.float32)
