"""An answer in a project of tags: each tag is present, absent or unknown."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection, delete, insert

from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.db.schema import image_tags
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.training import UNKNOWN


@dataclass(frozen=True)
class Tags:
    """Class ids. The project's other tags are absent."""

    present: frozenset[int]
    unknown: frozenset[int] = frozenset()

    def stored(self, project: Project) -> list[Any]:
        """With the newest tag's id, since tags added later were not judged."""
        return [sorted(self.present), sorted(self.unknown), next(reversed(project.classes.values()), 0)]

    def merged(self, source: int, target: int) -> "Tags":
        """Either tag makes the joint one present. Otherwise it stays as the target was."""
        present = self.present - {source} | ({target} if source in self.present else set())
        return Tags(present, self.unknown - {source} - present)


def answer_columns(project: Project, answer: int | Tags | None) -> dict[str, Any]:
    """A class id, tags or nothing, as the tables of answers and of images hold it."""
    tagged = isinstance(answer, Tags)
    return {
        "class_id": None if tagged else answer,
        "tags": answer.stored(project) if isinstance(answer, Tags) else None,
    }


def index_tags(connection: Connection, present: Mapping[int, Iterable[int]]) -> None:
    """Make these the tags by which each image is counted and found."""
    if present:
        connection.execute(delete(image_tags).where(image_tags.c.image_id.in_(present)))
    if pairs := [{"image_id": image_id, "class_id": tag} for image_id, tags in present.items() for tag in tags]:
        connection.execute(insert(image_tags), pairs)


class TagReader:
    """Reads stored answers against the tags that the project has now."""

    def __init__(self, project: Project) -> None:
        self._names = project.class_names
        self._ids = list(project.classes.values())

    def tags(self, stored: Any) -> Tags:
        present, unknown, newest = stored
        later = self._ids[bisect_right(self._ids, newest) :]
        return Tags(self._living(present), self._living(unknown).union(later))

    def present(self, stored: Any) -> list[str] | None:
        """Names, in declared order. None where there is no answer of tags."""
        return None if stored is None else self.names(self._living(stored[0]))

    def names(self, ids: frozenset[int]) -> list[str]:
        return [self._names[tag] for tag in sorted(ids)]

    def matrix(self, answers: Sequence[Any]) -> Array:
        """[answers, tags] of 1, 0 and UNKNOWN."""
        ids, columns = np.array(self._ids, np.int64), {tag: column for column, tag in enumerate(self._ids)}
        newest = np.array([answer[2] for answer in answers], np.int64)
        matrix = np.where(ids > newest[:, None], np.int8(UNKNOWN), np.int8(0))
        for part, value in ((1, UNKNOWN), (0, 1)):
            cells = [
                (row, columns[tag]) for row, answer in enumerate(answers) for tag in answer[part] if tag in columns
            ]
            matrix[*np.array(cells, np.int64).reshape(-1, 2).T] = value
        return matrix

    def _living(self, ids: list[int]) -> frozenset[int]:
        return frozenset(tag for tag in ids if tag in self._names)
