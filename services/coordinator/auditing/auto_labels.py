"""The model's labels on the images that an audit certifies. They never train, and any answer replaces them."""

from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, Select, delete, select, update

from whichnext.services.coordinator.auditing import sample
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.audit_tables import audit_images, audits
from whichnext.services.coordinator.db.columns import integer_columns
from whichnext.services.coordinator.db.database import chunks
from whichnext.services.coordinator.db.schema import Answer, image_tags, images, leases
from whichnext.services.coordinator.images import pool, tallies
from whichnext.services.coordinator.labelling.tags import Tags, answer_columns, index_tags

_AT_ONCE = 2000
_NONE = {"answer": Answer.NONE, "class_id": None, "tags": None, "source": None}


def certified(audit: Record, *columns: ColumnElement[Any]) -> Select[*tuple[Any, ...]]:
    """These columns and `given`, of the images from its threshold on that nobody has answered."""
    threshold = (audit.findings.get("auto_label") or {"threshold": 2})["threshold"]
    return (
        select(*columns, audit_images.c.given)
        .join_from(audit_images, images, images.c.id == audit_images.c.image_id)
        .where(audit_images.c.audit_id == audit.id, audit_images.c.confidence >= threshold)
        .where(audit_images.c.replaced.is_(None), images.c.answer.in_((Answer.NONE, Answer.AUTO)))
    )


def answer_of(project: Project, audit: Record, given: list[int]) -> int | Tags | None:
    """In today's classes. None if the class has gone."""
    living = frozenset(one for column in given if (one := audit.class_ids[column]) in project.class_names)
    if project.config.task == "single":
        return next(iter(living), None)
    return Tags(living, frozenset(project.class_names) - set(audit.class_ids))


def apply(backend: Backend, project_id: int, audit: Record | None) -> None:
    """Put this audit's labels in place of any others, in short transactions. Those that stay are not written again."""
    spare = select(images.c.id).where(pool.at(project_id, answer=Answer.AUTO))
    with backend.db.read() as connection:
        ids = integer_columns(connection, spare)[0]
        if audit is not None and len(ids):
            ids = np.setdiff1d(ids, integer_columns(connection, certified(audit).with_only_columns(images.c.id))[0])
    for part in chunks(ids.tolist(), _AT_ONCE):
        with backend.db.write() as connection:
            _withdraw(connection, part)
    after = 0
    while audit is not None:
        following = certified(audit, *images.c["id", "class_id", "tags"]).where(audit_images.c.image_id > after)
        with backend.db.write() as connection:
            if not (found := connection.execute(following.order_by(audit_images.c.image_id).limit(_AT_ONCE)).all()):
                return
            after = found[-1].id
            _label(connection, records.reload(connection, project_id), audit, found)


def restore(connection: Connection, project: Project, image_ids: Collection[int]) -> None:
    """For images whose last answer was withdrawn."""
    if image_ids and (audit := sample.newest(connection, project.id)):
        mine = certified(audit, *images.c["id", "class_id", "tags"]).where(
            audit_images.c.image_id.in_(image_ids), audit_images.c.look.is_(None)
        )
        _label(connection, project, audit, connection.execute(mine).all())


def replaced(connection: Connection, project_id: int, image_ids: Collection[int]) -> None:
    """No audit speaks for other content under the same id, nor for an image that was deleted."""
    mine = audit_images.c.audit_id.in_(select(audits.c.id).where(audits.c.project_id == project_id))
    changed = update(audit_images).where(mine, audit_images.c.image_id.in_(image_ids)).values(replaced=True)
    if connection.execute(changed).rowcount:
        _withdraw(connection, image_ids)
        sample.answered(connection, project_id, image_ids)


def class_became(connection: Connection, project_id: int, old: int, new: int | None) -> None:
    """A class was merged into another or renamed; or with None, what the model made of it no longer holds."""
    for audit in connection.execute(select(audits).where(audits.c.project_id == project_id)).all():
        class_ids = [new if class_id == old else class_id for class_id in audit.class_ids]
        connection.execute(update(audits).where(audits.c.id == audit.id).values(class_ids=class_ids))
    sample.outdate(connection, project_id)


def _withdraw(connection: Connection, image_ids: Collection[int]) -> None:
    """From those of the images that still have an automatic label."""
    still = images.c.id.in_(image_ids), images.c.answer == Answer.AUTO
    with tallies.following(connection, image_ids):
        connection.execute(delete(image_tags).where(image_tags.c.image_id.in_(select(images.c.id).where(*still))))
        connection.execute(update(images).where(*still).values(_NONE))


def _label(connection: Connection, project: Project, audit: Record, found: Sequence[Record]) -> None:
    """`found` come from `certified`, with their id, class and tags."""

    @cache
    def meaning(given: tuple[int, ...]) -> tuple[int | Tags | None, dict[str, Any]]:
        answer = answer_of(project, audit, [*given])
        return answer, {"class_id": None, "tags": None} if answer is None else answer_columns(project, answer)

    meant = ((image, *meaning(tuple(image.given))) for image in found)
    changed = [
        (image.id, answer, columns)
        for image, answer, columns in meant
        if (image.class_id, image.tags) != (columns["class_id"], columns["tags"])
    ]
    if lost := [image_id for image_id, answer, _ in changed if answer is None]:
        _withdraw(connection, lost)
    if said := [{"image": image_id, **columns} for image_id, answer, columns in changed if answer is not None]:
        pool.change(connection, [row | {"answer": Answer.AUTO, "source": "auto"} for row in said])
        connection.execute(delete(leases).where(leases.c.image_id.in_([row["image"] for row in said])))
    index_tags(connection, {image_id: answer.present for image_id, answer, _ in changed if isinstance(answer, Tags)})
