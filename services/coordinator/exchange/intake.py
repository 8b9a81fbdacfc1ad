"""Taking in a file of labels. Every row is checked before any is saved."""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import IO

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import Connection, select

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.background import jobs
from whichnext.services.coordinator.catalog import classes, records
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.db import schema
from whichnext.services.coordinator.db.database import chunks
from whichnext.services.coordinator.db.schema import images
from whichnext.services.coordinator.exchange import formats, matching
from whichnext.services.coordinator.exchange.sheet import Sheet
from whichnext.services.coordinator.labelling import history, labels
from whichnext.services.coordinator.labelling.consensus import Opinion
from whichnext.services.coordinator.labelling.labels import Entry, Readings
from whichnext.services.coordinator.labelling.tags import Tags
from whichnext.services.coordinator.receipts import Receipt
from whichnext.shared import limits
from whichnext.shared.api.base import Name, folded
from whichnext.shared.api.exchange import LabelImport, LabelImportOptions, RowProblem
from whichnext.shared.errors import Conflict, Invalid, Unavailable

_NAME = TypeAdapter[str](Name)
_LONGEST_WAIT = 600  # seconds


def take(
    backend: Backend, project: Project, file: IO[bytes], options: LabelImportOptions, receipt: Receipt, *, at_once: bool
) -> LabelImport:
    """Unless `at_once`, it commits in pieces, so that no annotator waits. Repeating it completes one that broke off."""
    sheet = formats.read(file, Sheet(project, options, limits.LABEL_ROWS_AT_ONCE if at_once else limits.LABEL_ROWS))
    _wait_for_images(backend, project)
    with backend.db.read() as connection:
        project = records.reload(connection, project.id)
        matched, unmatched = _matched(connection, project, sheet.entries)
    named = (readings for _, entry in matched for readings in (*(entry.labels or ()), *entry.unknown))
    created = new_classes(project, [*sheet.classes, *dict.fromkeys(named)]) if options.create_classes else []
    # Until they exist, new classes go by negative numbers.
    planned = replace(project, classes=project.classes | {name: -at for at, name in enumerate(created, 1)})
    opinions, problems = _opinions(planned, sheet, matched)
    if problems := [*sheet.problems, *problems, *(() if options.skip_unmatched else unmatched)]:
        raise labels.refusal(sorted(problems, key=lambda problem: (len(problem.place), problem.place)))
    report = LabelImport(
        accepted=len(matched),
        dry_run=options.dry_run,
        created_classes=created,
        unmatched=unmatched,
        not_human=sheet.not_human,
    )
    if not options.dry_run:
        parts = [opinions] if at_once or not opinions else list(chunks(opinions))
        for part in parts:
            with backend.db.write() as connection:
                if part is parts[0]:
                    receipt.replay(connection)
                    classes.add(connection, records.reload(connection, project.id), created)
                _save(connection, planned, part)
                if part is parts[-1]:
                    receipt.keep(connection, report)
    return report


def new_classes(project: Project, named: Iterable[Readings]) -> list[str]:
    """Those that the project lacks, in order. Of several that read alike, only the first."""
    find, found = classes.Finder(project.classes), dict[str, str]()
    for readings in named:
        with suppress(ValidationError):  # its rows are then refused as of no class
            if not find(*readings):
                found.setdefault(folded(readings[-1]), _NAME.validate_python(readings[-1]))
    if len(project.classes) + len(found) > limits.CLASSES:
        raise Invalid(f"That makes more classes than the limit of {limits.CLASSES}. Check where the labels stand.")
    return list(found.values())


def _wait_for_images(backend: Backend, project: Project) -> None:
    """Until the imports that are open now have read their files. Embedding may follow."""
    table = schema.jobs
    reading = select(table.c.id).where(
        table.c.project_id == project.id, table.c.kind == jobs.IMPORT, jobs.OPEN, table.c.run_after.is_not(None)
    )
    reading, deadline = reading.where(table.c.created_at <= time.time()), time.monotonic() + _LONGEST_WAIT
    while True:
        with backend.db.read() as connection:
            if not connection.execute(reading).first():
                return
        if backend.stopping.wait(0.1) or time.monotonic() > deadline:
            raise Unavailable("Images are still being imported, and no label was saved. Send the file again.")


def _matched(
    connection: Connection, project: Project, entries: Sequence[Entry]
) -> tuple[list[tuple[int, Entry]], list[RowProblem]]:
    exact = labels.images_named(connection, project, entries)
    paths = {entry.path for entry, image in zip(entries, exact, strict=True) if image is None}
    mine = select(images.c.name, images.c.id).where(images.c.project_id == project.id)
    pool = dict(connection.execute(mine).all()) if paths else {}
    taken = set(exact)
    loose = matching.match(paths, pool, {name for name, image_id in pool.items() if image_id in taken})
    matched, unmatched = [], []
    for entry, image_id in zip(entries, exact, strict=True):
        if image_id is not None:
            matched.append((image_id, entry))
        elif isinstance(name := loose[entry.path], str):
            matched.append((pool[name], entry))
        else:
            unmatched.append(RowProblem(place=entry.place, error=matching.why_not(entry.path, loose)))
    return matched, unmatched


def _opinions(
    project: Project, sheet: Sheet, matched: Sequence[tuple[int, Entry]]
) -> tuple[list[Opinion], list[RowProblem]]:
    find = classes.Finder(project.classes)
    declared = {find(*readings) for readings in sheet.classes}
    # A file says nothing of a tag that it does not know.
    unasked = frozenset(class_id for name, class_id in project.classes.items() if declared and name not in declared)

    @cache
    def answer(given: tuple[Readings, ...] | None, unknown: tuple[Readings, ...]) -> int | Tags | RowProblem | None:
        if strays := [readings[-1] for readings in (*(given or ()), *unknown) if not find(*readings)]:
            error = f"{classes.no_such_class(project, strays[0]).removesuffix('.')}, or set `create_classes`."
        elif given is not None and len(given) != 1 and not sheet.tagged:
            error = f"it has {len(given)} labels, and this project takes one class for each image. Give it one."
        else:
            said = labels.answer(project, find, given, ())
            unjudged = unasked.union(project.classes[find(*readings) or ""] for readings in unknown)
            return Tags(said.present, unjudged - said.present) if isinstance(said, Tags) else said
        return RowProblem(place="", error=error)

    found: dict[tuple[int, str], tuple[str, int | Tags | None]] = {}
    problems = []
    for image_id, entry in matched:
        said = answer(entry.labels, entry.unknown)
        if isinstance(said, RowProblem):
            problems.append(RowProblem(place=entry.place, error=said.error))
            continue
        place, before = found.setdefault((image_id, entry.annotator), (entry.place, said))
        if sheet.rows_add_up and isinstance(before, Tags) and isinstance(said, Tags) and before != said:
            present = before.present | said.present
            found[image_id, entry.annotator] = place, Tags(present, (before.unknown | said.unknown) - present)
        elif before != said:
            problems.append(
                RowProblem(place=entry.place, error=f"{entry.path!r} has another answer at {place}. Keep one.")
            )
    return [Opinion(image_id, who, said) for (image_id, who), (_, said) in found.items()], problems


def _save(connection: Connection, planned: Project, opinions: Sequence[Opinion]) -> None:
    """Images and classes may have gone, and tags come, since the rows were checked."""
    project = records.reload(connection, planned.id)
    ids = {old: project.classes.get(name, 0) if old < 0 else old for name, old in planned.classes.items()}
    if not project.class_names.keys() >= set(ids.values()) or project.config.task != planned.config.task:
        raise Conflict("The project's classes or task changed during the import. Send the file again to complete it.")
    later = frozenset(project.class_names.keys() - ids.values())

    @cache
    def now(said: int | Tags | None) -> int | Tags | None:
        if isinstance(said, Tags):
            return Tags(frozenset(ids[tag] for tag in said.present), later.union(ids[tag] for tag in said.unknown))
        return None if said is None else ids[said]

    for part in chunks(opinions):
        there = set(connection.scalars(select(images.c.id).where(images.c.id.in_([one.image_id for one in part]))))
        history.record(
            connection, project, [Opinion(o.image_id, o.annotator, now(o.answer)) for o in part if o.image_id in there]
        )
