"""Making a project's next model version."""

import json
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from sqlalchemy import Connection, Text, cast, func, insert, select, update

from whichnext.services.coordinator.auditing import trend
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import encoders, records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db import schema
from whichnext.services.coordinator.db.columns import integer_columns
from whichnext.services.coordinator.db.schema import Answer, Stage, images
from whichnext.services.coordinator.images import pool
from whichnext.services.coordinator.images.sampling import fair_sample
from whichnext.services.coordinator.labelling import history
from whichnext.services.coordinator.labelling.tags import TagReader
from whichnext.services.coordinator.models import versions
from whichnext.services.coordinator.platforms import webhooks
from whichnext.services.coordinator.vectors import spaces
from whichnext.shared import store
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.extraction import EncoderInfo, NamesRequest
from whichnext.shared.contracts.training import (
    GEOMETRY_SAMPLE,
    THRESHOLD_SAMPLE,
    FitRequest,
    GeometryRequest,
    LearnerChoice,
)


def can_fit(connection: Connection, project: Project, newest: Record | None) -> bool:
    """After a change of encoder, the old model serves until every labelled image has its new vector."""
    if not encoders.can_describe(project):
        return False
    changed = newest is not None and newest.space_id != project.space.id
    return not (changed and pool.is_embedding(connection, project, Answer.LABELED))


def fit(backend: Backend, project_id: int, refresh_later: Callable[[], object]) -> None:
    """Does nothing if the newest version is up to date. Never run two at once for a project.

    While images are being embedded, an outgrown geometry is left to `refresh_later`, so that no label waits for it.
    """
    with backend.db.read() as connection:
        project = records.reload(connection, project_id)
        newest = versions.latest(connection, project)
        if (newest and newest.revision == project.revision) or not can_fit(connection, project, newest):
            return
    project, info = encoders.described(backend, project)
    # The slow preparations come first, so that the labels and the pool read after them are fresh.
    _name_vectors(backend, project, info, newest)
    with backend.db.read() as connection:
        project = records.reload(connection, project_id)
        deferred = project.space.geometry_added > 0 and pool.is_embedding(connection, project)
    if deferred:
        refresh_later()
    else:
        refresh_geometry(backend, project_id)

    with backend.db.read() as connection:
        project = records.reload(connection, project_id)
        geometry = project.space.geometry
        if geometry is None or project.space.info != info:
            return
        table, last_event = spaces.table(connection, project.space), history.last_event(connection, project.id)
        rows, rounds, labels = _labels(connection, project)
        # The pool may have outgrown the geometry while that was built; then this version is born out of date.
        revision = project.revision - (not deferred and spaces.outgrown(connection, project))
        config = project.config
        sample = fair_sample(connection, project.id, THRESHOLD_SAMPLE) if config.task == "multi" else None

    request = FitRequest(
        key=store.new_key(project.folder_key("models")),
        table=table,
        geometry=geometry,
        names=_name_vectors(backend, project, info, newest),
        classes=list(project.classes),
        rows=rows,
        labels=labels,
        rounds=rounds,
        learner=LearnerChoice(name=config.learner, options=config.learner_options, task=config.task),
        seed=config.seed,
        sample=sample,
    )
    result = backend.training.fit(request)
    with backend.db.write() as connection:
        number = records.reload(connection, project.id).last_version + 1
        values: dict[str, object] = {
            "project_id": project.id,
            "number": number,
            "space_id": project.space.id,
            "revision": revision,
        }
        values |= request.model_dump(include={"key", "geometry", "names", "classes", "seed"}) | result.model_dump()
        made = {"last_event": last_event, "learner": config.learner, "labels": len(rows), "created_at": time.time()}
        values["task"] = config.task
        if result.thresholds is not None or config.thresholds:
            learnt = dict(zip(request.classes, result.thresholds or (), strict=False))
            values["thresholds"] = [(learnt | config.thresholds).get(name) for name in request.classes]
        version = connection.execute(
            insert(schema.versions).returning(schema.versions), {**values, **made, "kept": False}
        ).one()
        records.change(connection, project.id, last_version=number)
        versions.thin(connection, project.id, number)
        if result.can_predict:
            webhooks.announce(connection, project, "model.ready", version=number, labels=len(rows))
    if result.can_predict:
        seen = (
            labels.max(axis=0, initial=0) if labels.ndim == 2 else np.bincount(labels, minlength=len(request.classes))
        )
        trend.follow(backend, project, version, rows, seen > 0)


def refresh_geometry(backend: Backend, project_id: int) -> bool:
    """Fit it again if the pool has outgrown it, and say whether that was done."""
    with backend.db.read() as connection:
        project = records.reload(connection, project_id)
        space = project.space
        if space.info is None or not spaces.outgrown(connection, project):
            return False
        table, rows = spaces.table(connection, space), fair_sample(connection, project.id, GEOMETRY_SAMPLE)
    key = store.new_key(project.folder_key("geometry"))
    backend.training.build_geometry(GeometryRequest(key=key, table=table, views=space.info.views, sample=rows))
    with backend.db.write() as connection:
        fitted = {"geometry": key, "geometry_added": space.added, "geometry_removed": space.removed}
        not_newer = (schema.spaces.c.id == space.id) & (schema.spaces.c.geometry_added <= space.added)
        connection.execute(update(schema.spaces).where(not_newer).values(fitted))
        records.revise(connection, project_id)
    return True


def _labels(connection: Connection, project: Project) -> tuple[Array, Array, Array]:
    """Rows, rounds and labels, as in `FitRequest`."""
    labelled = pool.at(project.id, Stage.EMBEDDED, Answer.LABELED)
    query = select(*images.c["event_id", "row", "round"]).where(labelled)
    if project.config.task == "single":
        _, rows, rounds, class_ids = integer_columns(connection, query.add_columns(images.c.class_id))
        return rows, rounds, np.searchsorted(list(project.classes.values()), class_ids)
    # One document is parsed far sooner than one for each image.
    entry = "[" + cast(images.c.row, Text) + "," + cast(images.c.tags, Text) + "]"
    tags = dict(json.loads(f"[{connection.scalar(select(func.aggregate_strings(entry, ',')).where(labelled)) or ''}]"))
    _, rows, rounds = integer_columns(connection, query)
    return rows, rounds, TagReader(project).matrix([tags[row] for row in rows.tolist()])


def _name_vectors(backend: Backend, project: Project, info: EncoderInfo, newest: Record | None) -> str | None:
    """The key of the class names' vectors. Only names that the newest version lacks are embedded."""
    names = list(project.classes)
    if not (info.reads_names and project.config.use_names and names):
        return None
    key = f"{project.folder_key('names')}/{store.digest(json.dumps([info.identity, names]).encode())}"
    if not backend.store.renew(key):
        known: dict[str, Array] = {}
        if newest and newest.names and newest.space_id == project.space.id:
            with suppress(store.Absent):
                known.update(zip(newest.classes, backend.store.map_matrix(newest.names), strict=True))
        if missing := [name for name in names if name not in known]:
            reply = backend.extraction.embed_names(NamesRequest(encoder=project.space.prepared_encoder, names=missing))
            known.update(zip(missing, reply.vectors, strict=True))
        backend.store.put_matrix(key, np.stack([known[name] for name in names]))
    return key
