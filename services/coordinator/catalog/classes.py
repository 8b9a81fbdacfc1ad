"""A project's classes: finding, listing and adding them."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import chain

from sqlalchemy import Connection, insert

from whichnext.services.coordinator.auditing import sample
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.db.schema import classes
from whichnext.services.coordinator.images import tallies
from whichnext.shared import limits
from whichnext.shared.api.base import folded
from whichnext.shared.api.projects import ClassInfo, ClassList
from whichnext.shared.errors import Invalid, listing


class Finder:
    """Finds a class by its name, or by one that a person would read as the same, if only one is."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)

    def __call__(self, *readings: str) -> str | None:
        exact = (name for name in readings if name in self._names)
        near = (names[0] for name in readings if len(names := self._alike.get(folded(name), [])) == 1)
        return next(chain(exact, near), None)

    @cached_property
    def _alike(self) -> dict[str, list[str]]:
        alike = defaultdict(list)
        for name in self._names:
            alike[folded(name)].append(name)
        return alike


def no_such_class(project: Project, name: str) -> str:
    known = listing(list(project.classes)) or "none yet"
    return f"{name!r} is not a class of this project (they are: {known}). Add it with PUT /projects/{project.name}."


def overview(connection: Connection, project: Project) -> ClassList:
    sizes = tallies.labelled_by_class(connection, project.id)
    return ClassList(items=[ClassInfo(name=name, labeled=sizes[i]) for name, i in project.classes.items()])


def add(connection: Connection, project: Project, names: list[str]) -> None:
    """New ones go to the end."""
    new = [name for name in dict.fromkeys(names) if name not in project.classes]
    if len(project.classes) + len(new) > limits.CLASSES:
        raise Invalid(f"That makes more classes than the limit of {limits.CLASSES}. Merge or remove some first.")
    if new:
        connection.execute(insert(classes), [{"project_id": project.id, "name": name} for name in new])
        sample.outdate(connection, project.id)
        records.revise(connection, project.id)
