"""Deciding every label again, after a change to how many opinions are asked for."""

import time
from collections.abc import Callable

from sqlalchemy import Connection, delete, select

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.background import jobs
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db import schema
from whichnext.services.coordinator.db.schema import images
from whichnext.services.coordinator.images import pool
from whichnext.services.coordinator.labelling import standing
from whichnext.services.coordinator.labelling.history import WITH_OPINIONS

KIND = "recount"

_AT_ONCE = 5000


def start(backend: Backend, connection: Connection, project: Project) -> None:
    """A few labels at once, and more as a job."""
    answered = select(images.c.id).where(pool.at(project.id), images.c.answer.in_(WITH_OPINIONS))
    found = connection.scalars(answered.limit(_AT_ONCE + 1)).all()
    if len(found) > _AT_ONCE:
        jobs.queue(backend, connection, project.id, KIND, {"after": ""})
    else:
        standing.settle(connection, project, standing.load(connection, project, found).values())


def step(backend: Backend, retrain: Callable[[int], object], job: Record) -> None:
    following = select(*images.c["id", "name", "answer"]).order_by(images.c.name).limit(_AT_ONCE)
    following = following.where(images.c.project_id == job.project_id, images.c.name > job.spec["after"])
    with backend.db.write() as connection:
        project, found = records.reload(connection, job.project_id), connection.execute(following).all()
        answered = [image.id for image in found if image.answer in WITH_OPINIONS]
        standing.settle(connection, project, standing.load(connection, project, answered).values())
        if found:
            jobs.change(connection, job.id, run_after=time.time(), spec={"after": found[-1].name})
        else:
            connection.execute(delete(schema.jobs).where(schema.jobs.c.id == job.id))
    if not found:
        retrain(project.id)
