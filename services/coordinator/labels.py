"""Taking labels in: all of a request or none of it."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from whichnext.services.coordinator import classes, history, pool, records
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.db.schema import answers
from whichnext.services.coordinator.history import Opinion
from whichnext.services.coordinator.receipts import NO_RECEIPT, Receipt
from whichnext.services.coordinator.records import Project
from whichnext.shared.api.base import folded
from whichnext.shared.api.labelling import Accepted, Labels
from whichnext.shared.errors import Invalid, listing


@dataclass(frozen=True)
class Entry:
    place: str  # where in the request it stands, for messages
    ids: tuple[str, ...]  # the id as given, then other readings of it
    labels: tuple[str, ...]  # the class likewise; empty for a skip
    annotator: str


def from_json(body: Labels, annotator: str | None = None) -> list[Entry]:
    entries = []
    for index, item in enumerate(body.labels):
        if item.labels is not None and len(item.labels) != 1:
            raise Invalid(f"labels.{index}: this project takes one class for each image. Send `label` or `skip`.")
        names = tuple(item.labels or ()) if item.label is None else (item.label,)
        entries.append(Entry(f"labels.{index}", (item.id,), names, body.annotator or annotator or ""))
    return entries


def submit(backend: Backend, project: Project, entries: Sequence[Entry], receipt: Receipt = NO_RECEIPT) -> Accepted:
    with backend.db.write() as connection:
        project = records.reload(connection, project.id)
        history.record(connection, project, _opinions(connection, project, entries))
        return receipt.keep(connection, Accepted(accepted=len(entries)))


def undo(backend: Backend, project: Project, name: str, annotator: str | None, receipt: Receipt) -> None:
    """One annotator's answer, or everyone's."""
    with backend.db.write() as connection:
        which = answers.c.image_id == pool.one(connection, project.id, name).id
        if annotator is not None:
            which &= answers.c.annotator == annotator
        history.undo(connection, records.reload(connection, project.id), which)
        receipt.keep(connection, None)


def _readings(entry: Entry) -> list[str]:
    """macOS and Linux compose the accents of one file name differently."""
    return [*entry.ids, *(unicodedata.normalize(form, name) for name in entry.ids for form in ("NFC", "NFD"))]


def _opinions(connection: Connection, project: Project, entries: Sequence[Entry]) -> list[Opinion]:
    found = pool.by_name(connection, project.id, {name for entry in entries for name in _readings(entry)})
    alike = defaultdict(list)
    for name in project.classes:
        alike[folded(name)].append(project.classes[name])

    def class_of(readings: tuple[str, ...]) -> int | None:
        exact = [project.classes[name] for name in readings if name in project.classes]
        near = [ids[0] for name in readings if len(ids := alike.get(folded(name), [])) == 1]
        return next(iter(exact + near), None)

    opinions: dict[tuple[int, str], Opinion] = {}
    problems = []
    for entry in entries:
        image = next((found[name] for name in _readings(entry) if name in found), None)
        class_id = class_of(entry.labels)
        if image is None:
            problems.append(f"{entry.place}: {pool.no_such_image(entry.ids[0])}")
        elif entry.labels and class_id is None:
            problems.append(f"{entry.place}: {classes.no_such_class(project, entry.labels[0])}")
        else:
            opinion = Opinion(image.id, entry.annotator, class_id)
            if opinions.setdefault((image.id, entry.annotator), opinion) != opinion:
                problems.append(f"{entry.place}: {image.name!r} has another answer earlier in this request. Keep one.")
    if problems:
        raise Invalid(f"No label was saved. {listing(problems, ' ')}")
    return list(opinions.values())
