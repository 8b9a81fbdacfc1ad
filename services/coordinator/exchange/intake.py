"""Taking in a file of labels. Every row is checked before any is saved."""

import time
from collections.abc import Sequence
from contextlib import closing
from functools import cache
from typing import IO

from sqlalchemy import Connection, select

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.background import jobs
from whichnext.services.coordinator.catalog import classes, records
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.db import schema
from whichnext.services.coordinator.db.database import chunks
from whichnext.services.coordinator.exchange import checking, formats
from whichnext.services.coordinator.exchange.sheet import Sheet
from whichnext.services.coordinator.labelling import history, labels
from whichnext.services.coordinator.labelling.consensus import Opinion
from whichnext.services.coordinator.labelling.tags import Tags
from whichnext.services.coordinator.receipts import Receipt
from whichnext.shared import limits
from whichnext.shared.api.exchange import LabelImport, LabelImportOptions
from whichnext.shared.errors import Conflict, Unavailable

_PIECE = 2000  # labels
_LONGEST_WAIT = 600  # seconds


def take(
    backend: Backend, project: Project, file: IO[bytes], options: LabelImportOptions, receipt: Receipt, *, at_once: bool
) -> LabelImport:
    """Unless `at_once`, it commits in pieces, so that no annotator waits. Repeating it completes one that broke off."""
    with closing(Sheet(project, options, limits.LABEL_ROWS_AT_ONCE if at_once else limits.LABEL_ROWS)) as sheet:
        formats.read(file, sheet)
        _wait_for_images(backend, project)
        with backend.db.read() as connection:
            checked = checking.check(connection, records.reload(connection, project.id), sheet)
    if problems := [*sheet.problems, *checked.problems, *(() if options.skip_unmatched else checked.unmatched)]:
        raise labels.refusal(sorted(problems, key=lambda problem: (len(problem.place), problem.place)))
    report = LabelImport(
        accepted=checked.accepted,
        dry_run=options.dry_run,
        created_classes=checked.created,
        unmatched=checked.unmatched,
        not_human=sheet.not_human,
    )
    if not options.dry_run:
        spans = [slice(start, start + _PIECE) for start in range(0, len(checked.image_ids) or 1, _PIECE)]
        for part in [spans] if at_once else chunks(spans, 1):
            with backend.db.write() as connection:
                if part[0] is spans[0]:
                    receipt.replay(connection)
                    classes.add(connection, records.reload(connection, project.id), checked.created)
                for span in part:
                    _save(connection, checked.project, checked.opinions(span))
                if part[-1] is spans[-1]:
                    receipt.keep(connection, report)
    return report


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

    history.record(connection, project, [one._replace(answer=now(one.answer)) for one in opinions])
