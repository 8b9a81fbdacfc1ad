"""A project's own roots and quotas, which only an administrator of all projects sets."""

from dataclasses import replace

from sqlalchemy import select

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.background import jobs
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.db import schema
from whichnext.services.coordinator.receipts import NO_RECEIPT, Receipt
from whichnext.shared.api.allowances import Allowance
from whichnext.shared.errors import Conflict


def put(backend: Backend, project: Project, change: Allowance, receipt: Receipt = NO_RECEIPT) -> Allowance:
    """A quota below what the project holds deletes nothing; it only keeps more from coming."""
    given = change.model_dump(exclude_unset=True)
    if change.roots is not None:
        given["roots"] = list(dict.fromkeys(map(backend.roots.canonical, change.roots)))
    with backend.db.write() as connection:
        before = records.reload(connection, project.id).allowance
        allowance = before.model_copy(update=given)
        job = schema.jobs.c
        reading = select(job.id).where(
            job.project_id == project.id, job.kind == jobs.IMPORT, job.run_after.is_not(None)
        )
        if before.roots is not None and allowance.roots is None and connection.execute(reading).first():
            raise Conflict("An import is under way, and could then read all of the server's roots. Wait for it.")
        records.change(connection, project.id, allowance=allowance.model_dump())
        return receipt.keep(connection, allowance)


def confined(backend: Backend, project: Project) -> Backend:
    """One that reads users' files only from the project's own roots, if it has any."""
    roots = project.allowance.roots
    if roots is None:
        return backend
    narrow = backend.roots.within(roots)
    narrow.allowed = [root for root in narrow.allowed if str(root) in roots]  # not one that has become a link
    return replace(backend, roots=narrow)
