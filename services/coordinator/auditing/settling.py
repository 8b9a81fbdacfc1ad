"""Bringing audits up to date with their answers, as a job."""

import time
from contextlib import AbstractContextManager

from sqlalchemy import Connection, delete, select, update

from whichnext.services.coordinator.auditing import auto_labels, findings, sample
from whichnext.services.coordinator.auditing.sample import Frame
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.background import jobs
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db import schema
from whichnext.services.coordinator.db.audit_tables import audit_images, audits

_SWEPT_AT_ONCE = 20_000


def step(backend: Backend, job: Record) -> None:
    with backend.db.read() as connection:
        project = records.reload(connection, job.project_id)
    settle(backend, project)
    with backend.db.write() as connection:
        if _stale(connection, project.id):
            jobs.change(connection, job.id, run_after=time.time())
        else:
            connection.execute(delete(schema.jobs).where(schema.jobs.c.id == job.id))


def turn(backend: Backend, project: Project) -> AbstractContextManager[None]:
    """For long work on the project's audits."""
    return backend.db.exclusive(f"audits {project.id}")


def settle(backend: Backend, project: Project) -> None:
    """Now, however long it takes. Only the newest audit labels images, and only once it is done."""
    with turn(backend, project):
        with backend.db.read() as connection:
            stale = _stale(connection, project.id)
        for audit in stale:
            if audit.number is not None:
                _settle(backend, project, audit)
        for audit in stale:
            if audit.number is None:
                _sweep(backend, project, audit)


def wait(backend: Backend, project: Project, seconds: float, *, for_findings: bool = True) -> None:
    """For the job, so long at most. A labeller needs no findings, so not the scores of a sample that is drawn."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with backend.db.read() as connection:
            stale = [audit for audit in _stale(connection, project.id) if audit.number is not None]
        if not any(for_findings or audit.frame or audit.rare_column is not None for audit in stale):
            return
        backend.work[jobs.AUDIT].set()
        time.sleep(0.01)


def _stale(connection: Connection, project_id: int) -> list[Record]:
    query = select(audits).where(audits.c.project_id == project_id, audits.c.changes != audits.c.settled)
    return [*connection.execute(query.order_by("id"))]


def _settle(backend: Backend, project: Project, audit: Record) -> None:
    frame = Frame.model_validate(audit.frame) if audit.frame else sample.score(backend, project, audit)
    this = audits.c.id == audit.id
    with backend.db.write() as connection:
        before = connection.execute(select(audits).where(this)).first()
        if frame is None or before is None or before.number is None:
            return
        sample.draw(connection, before, frame)
        connection.execute(update(audits).where(this).values(frame=frame.model_dump()))
    with backend.db.read() as connection:
        project = records.reload(connection, project.id)
        found = findings.findings(project, before, frame, findings.answers_of(connection, project, before))
    with backend.db.write() as connection:
        connection.execute(update(audits).where(this).values(findings=found.model_dump()))
        newest = sample.newest(connection, project.id)
    if newest and newest.id == audit.id:
        auto_labels.apply(backend, project.id, newest if found.auto_label else None)
    with backend.db.write() as connection:
        connection.execute(update(audits).where(this).values(settled=before.changes))


def _sweep(backend: Backend, project: Project, audit: Record) -> None:
    """Remove an audit that was discarded or never got under way, in short transactions."""
    with backend.db.read() as connection:
        alone = sample.newest(connection, project.id) is None
    if alone:
        auto_labels.apply(backend, project.id, None)
    its = audit_images.c.audit_id == audit.id
    some = select(audit_images.c.image_id).where(its).order_by("image_id").limit(_SWEPT_AT_ONCE).correlate(None)
    while True:
        with backend.db.write() as connection:
            if not connection.execute(delete(audit_images).where(its, audit_images.c.image_id.in_(some))).rowcount:
                connection.execute(delete(audits).where(audits.c.id == audit.id))
                return
