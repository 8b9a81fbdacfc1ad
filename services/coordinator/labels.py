"""Taking labels in: all of a request or none of it."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from whichnext.services.coordinator import classes, history, pool, records
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.db.schema import answers
from whichnext.services.coordinator.history import Opinion
from whichnext.services.coordinator.receipts import NO_RECEIPT, Receipt
from whichnext.services.coordinator.records import Project
from whichnext.services.coordinator.tags import Tags
from whichnext.shared.api.labelling import Accepted, Labels
from whichnext.shared.errors import Invalid, listing

Readings = tuple[str, ...]  # a text as given, then other readings of it


@dataclass(frozen=True)
class Entry:
    place: str  # where in the request it stands, for messages
    ids: Readings
    labels: tuple[Readings, ...] | None  # the class or each tag; None for a skip
    annotator: str
    unknown: tuple[Readings, ...] = ()


def from_json(body: Labels, annotator: str | None = None) -> list[Entry]:
    entries = []
    for index, item in enumerate(body.labels):
        names = item.labels if item.label is None else [item.label]
        labels = None if names is None else tuple((name,) for name in names)
        unknown = tuple((name,) for name in item.unknown)
        entries.append(Entry(f"labels.{index}", (item.id,), labels, body.annotator or annotator or "", unknown))
    return entries


def submit(backend: Backend, project: Project, entries: Sequence[Entry], receipt: Receipt = NO_RECEIPT) -> Accepted:
    with backend.db.write() as connection:
        project = records.reload(connection, project.id)
        history.record(connection, project, _opinions(connection, project, entries))
        return receipt.keep(connection, Accepted(accepted=len(entries)))


def undo(backend: Backend, project: Project, name: str, annotator: str | None, receipt: Receipt) -> None:
    """One annotator's answer, or everyone's. A rule's label then counts again."""
    with backend.db.write() as connection:
        which = answers.c.image_id == pool.one(connection, project.id, name).id
        which &= answers.c.annotator != history.RULE if annotator is None else answers.c.annotator == annotator
        history.undo(connection, records.reload(connection, project.id), which)
        receipt.keep(connection, None)


def _readings(entry: Entry) -> list[str]:
    """macOS and Linux compose the accents of one file name differently."""
    return [*entry.ids, *(unicodedata.normalize(form, name) for name in entry.ids for form in ("NFC", "NFD"))]


def _opinions(connection: Connection, project: Project, entries: Sequence[Entry]) -> list[Opinion]:
    found = pool.by_name(connection, project.id, {name for entry in entries for name in _readings(entry)})
    find = classes.Finder(project.classes)
    opinions: dict[tuple[int, str], Opinion] = {}
    problems = []
    for entry in entries:
        try:
            image = next((found[name] for name in _readings(entry) if name in found), None)
            if image is None:
                raise Invalid(pool.no_such_image(entry.ids[0]))
            opinion = Opinion(image.id, entry.annotator, _answer(project, find, entry))
            if opinions.setdefault((image.id, entry.annotator), opinion) != opinion:
                raise Invalid(f"{image.name!r} has another answer earlier in this request. Keep one.")
        except Invalid as problem:
            problems.append(f"{entry.place}: {problem}")
    if problems:
        raise Invalid(f"No label was saved. {listing(problems, ' ')}")
    return list(opinions.values())


def _answer(project: Project, find: classes.Finder, entry: Entry) -> int | Tags | None:
    def class_id(readings: Readings) -> int:
        if (name := find(*readings)) is None:
            raise Invalid(classes.no_such_class(project, readings[0]))
        return project.classes[name]

    if entry.labels is None:
        return None
    if project.config.task == "single":
        if len(entry.labels) != 1 or entry.unknown:
            raise Invalid("this project takes one class for each image. Send `label` or `skip`.")
        return class_id(entry.labels[0])
    tags = Tags(frozenset(map(class_id, entry.labels)), frozenset(map(class_id, entry.unknown)))
    if tags.present & tags.unknown:
        raise Invalid("a tag cannot be both given and `unknown`. Keep one.")
    return tags
