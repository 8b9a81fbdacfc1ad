"""A labelled set, as vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from whichnext.shared import folders, limits
from whichnext.shared.arrays import Array
from whichnext.shared.errors import Invalid
from whichnext.shared.folders import Scan


@dataclass(frozen=True)
class Dataset:
    name: str
    vectors: Array
    labels: Array
    classes: list[str]
    identity: str | None  # of the encoder; None for a table of features

    @classmethod
    def of(cls, name: str, vectors: Array, answers: Sequence[str], identity: str | None) -> "Dataset":
        classes, labels = np.unique(answers, return_inverse=True)
        if not 2 <= len(classes) <= limits.CLASSES:
            raise Invalid(f"{name} has {len(classes)} classes; it needs from 2 to the limit of {limits.CLASSES}.")
        return cls(name, vectors, labels, classes.tolist(), identity)


def class_folders(folder: Path) -> Scan:
    """The files below `folder`/CLASS/. One that lies in no class folder is passed over."""
    found = folders.scan(folder)
    inside = {name: path for name, path in found.files.items() if "/" in name}
    if len(set(map(class_of, inside))) < 2:
        raise Invalid(f"{folder} needs a folder of images for each class, and at least two classes.")
    return Scan(inside, found.errors, found.passed_over + len(found.files) - len(inside))


def class_of(image_id: str) -> str:
    return image_id.partition("/")[0]
