"""Taking labels in: all of a request or none of it."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import classes, records
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.db.schema import answers
from whichnext.services.coordinator.images import pool
from whichnext.services.coordinator.labelling import history
from whichnext.services.coordinator.labelling.consensus import RULE, Opinion
from whichnext.services.coordinator.labelling.tags import Tags
from whichnext.services.coordinator.receipts import NO_RECEIPT, Receipt
from whichnext.shared.api.exchange import RowProblem
from whichnext.shared.api.labelling import Accepted, Labels
from whichnext.shared.errors import Invalid

Readings = tuple[str, ...]  # a text as given, then other readings of it

_NAMED_IN_FULL = 100


@dataclass(frozen=True, slots=True)
class Entry:
    place: str  # where in the request it stands, for messages
    ids: Readings
    labels: tuple[Readings, ...] | None  # the class or each tag; None for a skip
    annotator: str
    unknown: tuple[Readings, ...] = ()
    final: bool = False
    path: str = ""  # in a file: what may resemble an id, where none of `ids` is one


def from_json(body: Labels, annotator: str | None = None) -> list[Entry]:
    entries = []
    for index, item in enumerate(body.labels):
        names = item.labels if item.label is None else [item.label]
        labels = None if names is None else tuple((name,) for name in names)
        unknown = tuple((name,) for name in item.unknown)
        entries.append(
            Entry(f"labels.{index}", (item.id,), labels, body.annotator or annotator or "", unknown, body.final)
        )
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
        which &= answers.c.annotator != RULE if annotator is None else answers.c.annotator == annotator
        history.undo(connection, records.reload(connection, project.id), which)
        receipt.keep(connection, None)


def images_named(connection: Connection, project: Project, entries: Sequence[Entry]) -> list[int | None]:
    """For each entry, the image whose id is one of its readings."""
    found = pool.ids_by_name(connection, project.id, {name for entry in entries for name in _readings(entry)})
    return [next((found[name] for name in _readings(entry) if name in found), None) for entry in entries]


def refusal(problems: Sequence[RowProblem]) -> Invalid:
    first = [f"{problem.place}: {problem.error}" for problem in problems[:_NAMED_IN_FULL]]
    rest = [f"`errors` lists these and {len(problems) - len(first):,} more."] * (len(problems) > len(first))
    return Invalid(" ".join(["No label was saved.", *first, *rest]), [problem.model_dump() for problem in problems])


def answer(
    project: Project, find: classes.Finder, labels: tuple[Readings, ...] | None, unknown: tuple[Readings, ...]
) -> int | Tags | None:
    def class_id(readings: Readings) -> int:
        if (name := find(*readings)) is None:
            raise Invalid(classes.no_such_class(project, readings[0]))
        return project.classes[name]

    if labels is None:
        return None
    if project.config.task == "single":
        if len(labels) != 1 or unknown:
            raise Invalid("this project takes one class for each image. Send `label` or `skip`.")
        return class_id(labels[0])
    tags = Tags(frozenset(map(class_id, labels)), frozenset(map(class_id, unknown)))
    if tags.present & tags.unknown:
        raise Invalid("a tag cannot be both given and `unknown`. Keep one.")
    return tags


def _readings(entry: Entry) -> Sequence[str]:
    """macOS and Linux compose the accents of one file name differently."""
    if all(map(str.isascii, entry.ids)):
        return entry.ids
    return [*entry.ids, *(unicodedata.normalize(form, name) for name in entry.ids for form in ("NFC", "NFD"))]


def _opinions(connection: Connection, project: Project, entries: Sequence[Entry]) -> list[Opinion]:
    find = classes.Finder(project.classes)
    opinions: dict[tuple[int, str], Opinion] = {}
    problems = []
    for entry, image_id in zip(entries, images_named(connection, project, entries), strict=True):
        try:
            if image_id is None:
                raise Invalid(pool.no_such_image(entry.ids[0]))
            opinion = Opinion(
                image_id, entry.annotator, answer(project, find, entry.labels, entry.unknown), entry.final
            )
            if opinions.setdefault((image_id, entry.annotator), opinion) != opinion:
                raise Invalid(f"{entry.ids[0]!r} has another answer earlier in this request. Keep one.")
        except Invalid as problem:
            problems.append(RowProblem(place=entry.place, error=str(problem)))
    if problems:
        raise refusal(problems)
    return list(opinions.values())
