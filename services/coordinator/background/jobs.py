"""Slow work as rows of a table: queued with their cause, claimed under a lease, resumed after a crash."""

import logging
import time
import uuid
from collections.abc import Callable, Sequence
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, func, insert, select, update

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.background.scheduler import Scheduler
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.driver import DatabaseDown
from whichnext.services.coordinator.db.schema import Stage, images, job_errors, jobs
from whichnext.services.coordinator.images import pool
from whichnext.services.coordinator.platforms import webhooks
from whichnext.shared import logs
from whichnext.shared.api.base import printable
from whichnext.shared.api.pool import ItemError, Job, JobList
from whichnext.shared.errors import DiskFull, Down, NotFound, WhichnextError
from whichnext.shared.http.replicas import patiently

log = logging.getLogger(__name__)

IMPORT = "import"
EMBED = "embed"
RULES = "rules"
AUDIT = "audit"
OPEN = jobs.c.state.in_(("queued", "running"))

RETRY_SECONDS = 5
_ERRORS_SHOWN = 1000


class Progress(BaseModel):
    total: int = 0
    read: int = 0
    added: int = 0
    passed_over: int = 0
    last_image: int = 0  # an import is done once no image up to this id is waiting


def queue(backend: Backend, connection: Connection, project_id: int, kind: str, spec: Any) -> str:
    backend.db.after_commit(backend.work[kind].set)
    return _insert(connection, project_id, kind, spec)


def want(connection: Connection, project_id: int, kind: str) -> None:
    """For work that goes on until none is left, so that one open job is enough. It starts within a second."""
    if not connection.execute(
        select(jobs.c.id).where(jobs.c.project_id == project_id, jobs.c.kind == kind, OPEN)
    ).first():
        _insert(connection, project_id, kind, {})


def want_embedding(backend: Backend, connection: Connection, project: Project) -> None:
    if pool.is_embedding(connection, project):
        want(connection, project.id, EMBED)
        backend.db.after_commit(backend.work[EMBED].set)


def want_rules(connection: Connection, project: Project) -> None:
    if project.config.rules:
        want(connection, project.id, RULES)


def is_busy(connection: Connection, project: Project) -> bool:
    """Whether images are still on their way into the pool."""
    return (
        connection.execute(
            select(jobs.c.id).where(jobs.c.project_id == project.id, jobs.c.kind.in_((IMPORT, EMBED)), OPEN)
        ).first()
        is not None
    )


def change(connection: Connection, job_id: str, **values: Any) -> None:
    connection.execute(update(jobs).where(jobs.c.id == job_id).values(**values))


def report(connection: Connection, job_id: str, progress: Progress) -> None:
    change(connection, job_id, progress=progress.model_dump())


def add_errors(connection: Connection, errors: Sequence[tuple[str | None, str, str]]) -> None:
    """Each is a job, an item and a message. Those of jobs that are over are dropped."""
    wanted = jobs.c.id.in_({job_id for job_id, _, _ in errors})
    running = set(connection.execute(select(jobs.c.id).where(wanted, OPEN)).scalars()) if errors else set()
    rows = [
        {"job_id": job_id, "item": printable(item), "error": printable(error)}
        for job_id, item, error in errors
        if job_id in running
    ]
    if rows:
        connection.execute(insert(job_errors), rows)


def settle_imports(connection: Connection, project: Project) -> bool:
    """Finish the imports that have read all their files and whose images are embedded. True if there were any."""
    parked = (jobs.c.project_id == project.id) & (jobs.c.kind == IMPORT) & OPEN & jobs.c.run_after.is_(None)
    finished = [
        job.id
        for job in connection.execute(select(jobs.c.id, jobs.c.progress).where(parked)).all()
        if not _waiting(connection, project, Progress(**job.progress), up_to=1)
    ]
    for job_id in finished:
        change(connection, job_id, state="done", spec={})
        webhooks.announce(connection, project, "import.done", job=job_id)
    return bool(finished)


def describe(connection: Connection, job_id: str, *, only: int | None = None) -> Job:
    """With `only`, a project's id, no other project's job is found."""
    job = connection.execute(select(jobs).where(jobs.c.id == job_id)).first()
    if job is None or only not in (None, job.project_id):
        raise NotFound(f"There is no job {job_id!r}. Finished jobs are kept for a week.")
    project, progress = records.reload(connection, job.project_id), Progress(**job.progress)
    is_open = job.state in ("queued", "running")
    waiting = _waiting(connection, project, progress) if is_open else 0
    errors = select(job_errors).where(job_errors.c.job_id == job_id).order_by("id")
    return Job(
        id=job.id,
        kind=job.kind,
        state=job.state,
        done=max(0, progress.read - waiting),
        total=progress.total,
        added=progress.added,
        passed_over=progress.passed_over,
        failed=connection.execute(select(func.count()).select_from(errors.subquery())).scalar_one(),
        errors=[ItemError(id=e.item, error=e.error) for e in connection.execute(errors.limit(_ERRORS_SHOWN))],
        detail=job.detail or (project.problem if is_open else None),
    )


def recent_imports(connection: Connection, project: Project) -> JobList:
    query = select(jobs.c.id).where(jobs.c.project_id == project.id, jobs.c.kind == IMPORT)
    found = connection.execute(query.order_by(jobs.c.created_at.desc()).limit(50)).scalars().all()
    return JobList(items=[describe(connection, job_id) for job_id in found])


def release_all(connection: Connection) -> None:
    """For the start of a process that has the database to itself: whoever held a lease is gone."""
    connection.execute(update(jobs).where(jobs.c.run_after.is_not(None)).values(held_until=None))
    connection.execute(update(jobs).where(jobs.c.run_after > time.time()).values(run_after=time.time()))


def work(backend: Backend, kind: str, step: Callable[[Record], None]) -> None:
    """Run due jobs of one kind until the service stops. A job stays due until its step says otherwise.

    Steps of different projects run at the same time. A long one waits for its next turn after a write.
    """

    def attempt(job: Record) -> None:
        with logs.caused_by(job.request_id), patiently(backend.stopping):
            _attempt(backend, job, step)

    Scheduler(backend, kind, attempt).work()


def _insert(connection: Connection, project_id: int, kind: str, spec: Any) -> str:
    job_id, now = uuid.uuid4().hex, time.time()
    values = {"id": job_id, "project_id": project_id, "kind": kind, "spec": spec, "progress": {}}
    connection.execute(
        insert(jobs),
        {**values, "state": "queued", "run_after": now, "created_at": now, "request_id": logs.request_id.get()},
    )
    return job_id


def _attempt(backend: Backend, job: Record, step: Callable[[Record], None]) -> None:
    """A failed import is over. Embedding and audits are tried again, since nothing else would restart them.

    So is any job that found a worker down or the disk full.
    """
    try:
        step(job)
    except DatabaseDown:
        raise
    except Exception as error:
        if backend.stopping.is_set():
            return
        expected = isinstance(error, WhichnextError | OSError)
        detail = printable(str(error)) if expected else "An unexpected failure. The service's log has the cause."
        if not isinstance(error, NotFound | Down):  # the log already says that the worker is down
            log.error("The %s job failed: %s", job.kind, error, exc_info=not expected)
        with backend.db.write() as connection:
            if isinstance(error, Down | DiskFull) or (job.kind in (EMBED, AUDIT) and not isinstance(error, NotFound)):
                change(connection, job.id, run_after=time.time() + RETRY_SECONDS)
                if job.kind == EMBED:
                    records.change(connection, job.project_id, problem=detail)
            else:
                change(connection, job.id, state="failed", run_after=None, detail=detail)


def _waiting(connection: Connection, project: Project, progress: Progress, up_to: int | None = None) -> int:
    if project.space.external:
        return 0
    return pool.count(connection, pool.at(project.id, Stage.WAITING), images.c.id <= progress.last_image, up_to=up_to)
