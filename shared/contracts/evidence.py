"""What training tells a strategy about a bounded working set of the pool."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from whichnext.shared.arrays import Array
from whichnext.shared.options import NoOptions
from whichnext.shared.store import Store

Need = Literal["probabilities", "features", "posterior", "decisions", "committee", "dropout", "two_classes"]


class CommitteeOptions(NoOptions):
    """Of a strategy that needs a committee."""

    committee_size: int = Field(default=10, ge=2, le=50)
    committee: Literal["bagging", "boosting"] = "bagging"
    learner: str = "svm"


def _absent() -> Any:
    return field(default_factory=lambda: np.empty(0, np.float32))


@dataclass(frozen=True)
class Evidence:
    """N candidates, C classes, L labelled images. An array that no need asked for is empty.

    Candidates come in an order shuffled by the seed, so taking the first of equals breaks ties by the seed.
    """

    classes: list[str]
    named: bool  # the model reads the class names, so it can recognise a class that has no labels
    rows: Array  # [N] the candidates' rows in the vector table
    labels: Array  # [L] every label's class, in the order of arrival; empty for tags
    rounds: Array  # [L] the round in which each label arrived, from 0

    # probabilities
    probabilities: Array = _absent()  # [N, C]; of tags, each stands by itself

    # features
    features: Array = _absent()  # [N, D] Euclidean, of length about one
    labelled_features: Array = _absent()  # [at most L, D] all labelled images, or a sample of them
    labelled_classes: Array = _absent()  # the class of each row of `labelled_features`
    held_features: Array = _absent()  # [H, D] images that others are labelling now

    # posterior: the candidates are narrowed to those most worth asking about
    doubt: Array = _absent()  # [N] the chance that the two best classes swap
    weights: Array = _absent()  # [N] how much it is worth to settle each candidate
    covariance: Array = _absent()  # [N, N] given the labels and the images that others hold
    noise: float = 0.0  # of one label, in the units of `covariance`
    scores: Array = _absent()  # [N, C] posterior means of the centred one-hot label; of tags, probabilities
    twins: Array = _absent()  # [N] equal for identical pictures; -1 if one is labelled or held already
    near: float = 0.0  # images whose `features`, which come too, are within this squared distance are near duplicates
    near_labelled: Array = _absent()  # [N] whether it is a near duplicate of a labelled image
    near_held: Array = _absent()  # [N] and of one that others are labelling now
    scouts: Array = _absent()  # for each place in the batch: a candidate that may show a missing class, or -1

    decisions: Array = _absent()  # [N, C] of one-vs-rest SVMs; -inf for a class without labels
    committee: Array = _absent()  # [members, N, C] each member's probabilities
    dropout: Array = _absent()  # [N] the share of feature-dropout passes that change the predicted class

    tag_counts: Array = _absent()  # [C] how many labelled images have each tag; empty where images have one class

    @property
    def tagged(self) -> bool:
        return len(self.tag_counts) > 0

    def class_counts(self) -> Array:
        return self.tag_counts if self.tagged else np.bincount(self.labels, minlength=len(self.classes))

    def covered(self) -> Array:
        """The features of the images that are labelled or being labelled."""
        return np.vstack([self.labelled_features, self.held_features])

    def save(self, store: Store, key: str) -> None:
        values: dict[str, Any] = {part.name: getattr(self, part.name) for part in fields(self)}
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        notes = {name: value for name, value in values.items() if name not in arrays}
        store.put_arrays(key, arrays, notes, durable=False)

    @classmethod
    def load(cls, store: Store, key: str) -> Self:
        arrays, notes = store.get_arrays(key)
        values: dict[str, Any] = {**arrays, **notes}
        return cls(**values)
