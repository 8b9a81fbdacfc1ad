"""A labelled set, as vectors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whichnext.shared import limits
from whichnext.shared.api.base import folded
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.extraction import EncoderInfo
from whichnext.shared.errors import Invalid

Answer = str | list[str]  # a class, or tags


@dataclass(frozen=True)
class Dataset:
    name: str
    vectors: Array
    labels: Array  # [items] positions in `classes`; or for tags, [items, classes] booleans
    classes: list[str]
    encoder: EncoderInfo | None  # None for a table of features
    test: Array | None = None  # the positions of its own test split, if it has one

    @classmethod
    def of(
        cls,
        name: str,
        vectors: Array,
        answers: Sequence[Answer],
        encoder: EncoderInfo | None,
        test: Array | None = None,
    ) -> "Dataset":
        classes, tagged = classes_of(answers), isinstance(answers[0], list)
        if not 2 - tagged <= len(classes) <= limits.CLASSES:
            raise Invalid(f"{name} has {len(classes)} classes; it needs from 2 to the limit of {limits.CLASSES}.")
        position = {label: index for index, label in enumerate(classes)}
        labels = np.zeros((len(answers), len(classes)), bool) if tagged else np.zeros(len(answers), np.int64)
        for item, answer in enumerate(answers):
            if isinstance(answer, str):
                labels[item] = position[answer]
            else:
                labels[item, [position[tag] for tag in answer]] = True
        return cls(name, vectors, labels, classes, encoder, test)

    @property
    def tagged(self) -> bool:
        return self.labels.ndim == 2


def classes_of(answers: Sequence[Answer]) -> list[str]:
    return sorted({name for answer in answers for name in ([answer] if isinstance(answer, str) else answer)})


def spelt_alike(answers: Sequence[Answer]) -> list[Answer]:
    """Names that a person would read as the same all take the first one's spelling."""
    spellings: dict[str, str] = {}

    def first(name: str) -> str:
        return spellings.setdefault(folded(name), name)

    return [first(answer) if isinstance(answer, str) else [*map(first, answer)] for answer in answers]
