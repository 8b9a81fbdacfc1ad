"""Taking labels in: all of a request or none of it."""

import unicodedata
from collections.abc import Sequence
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

from sqlalchemy import Connection

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import classes, records
from whichnext.services.coordinator.catalog.records import Project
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


class Entry(NamedTuple):
    """One item of a request."""

    id: str
    labels: tuple[Readings, ...] | None  # the class or each tag; None for a skip
    unknown: tuple[Readings, ...]
    annotator: str
    final: bool


def from_json(body: Labels, annotator: str | None = None) -> list[Entry]:
    entries, who = [], body.annotator or annotator or ""
    for item in body.labels:
        names = item.labels if item.label is None else [item.label]
        labels = None if names is None else tuple((name,) for name in names)
        entries.append(Entry(item.id, labels, tuple((name,) for name in item.unknown), who, body.final))
    return entries


def submit(backend: Backend, project: Project, entries: Sequence[Entry], receipt: Receipt = NO_RECEIPT) -> Accepted:
    with backend.db.write() as connection:
        project = records.reload(connection, project.id)
        history.record(connection, project, _opinions(connection, project, entries))
        return receipt.keep(connection, Accepted(accepted=len(entries)))


def undo(backend: Backend, project: Project, name: str, annotator: str | None, receipt: Receipt) -> None:
    """One annotator's answer, or everyone's. A rule's label then counts again."""

    def theirs(_image: object, opinion: Opinion) -> bool:
        return opinion.annotator != RULE if annotator is None else opinion.annotator == annotator

    with backend.db.write() as connection:
        image_id = pool.one(connection, project.id, name).id
        history.undo(connection, records.reload(connection, project.id), [image_id], theirs)
        receipt.keep(connection, None)


def images_named(connection: Connection, project: Project, named: Sequence[Sequence[str]]) -> list[int]:
    """For each, the image whose id is one of its readings, or 0."""
    readings = [*map(_with_accents, named)]
    found = pool.ids_by_name(connection, project.id, set(chain.from_iterable(readings)))
    return [found.get(names[0]) or next(filter(None, map(found.get, names)), 0) for names in readings]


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


def _with_accents(names: Sequence[str]) -> Sequence[str]:
    """macOS and Linux compose the accents of one file name differently."""
    if all(map(str.isascii, names)):
        return names
    return [*names, *(unicodedata.normalize(form, name) for name in names for form in ("NFC", "NFD"))]


def _opinions(connection: Connection, project: Project, entries: Sequence[Entry]) -> list[Opinion]:
    meaning = cache(partial(answer, project, classes.Finder(project.classes)))
    image_ids = images_named(connection, project, [(entry.id,) for entry in entries])
    opinions: dict[tuple[int, str], Opinion] = {}
    problems = []
    for index, (entry, image_id) in enumerate(zip(entries, image_ids, strict=True)):
        try:
            if not image_id:
                raise Invalid(pool.no_such_image(entry.id))
            opinion = Opinion(image_id, entry.annotator, meaning(entry.labels, entry.unknown), entry.final)
            if opinions.setdefault((image_id, entry.annotator), opinion) != opinion:
                raise Invalid(f"{entry.id!r} has another answer earlier in this request. Keep one.")
        except Invalid as problem:
            problems.append(RowProblem(place=f"labels.{index}", error=str(problem)))
    if problems:
        raise refusal(problems)
    return list(opinions.values())
