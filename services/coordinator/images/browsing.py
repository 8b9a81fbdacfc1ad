"""Listing a project's images."""

import base64
import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, select, true

from whichnext.services.coordinator.access.links import Links
from whichnext.services.coordinator.catalog import classes
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.schema import Answer, Stage, image_tags, images, leases
from whichnext.services.coordinator.images import pool, tallies
from whichnext.services.coordinator.labelling.tags import TagReader
from whichnext.shared.api.pool import ImageInfo, ImagePage, ImageState
from whichnext.shared.errors import Invalid

_GROUPS: dict[ImageState, tuple[Stage | None, Answer | None]] = {
    "embedding": (Stage.WAITING, Answer.NONE),
    "failed": (Stage.FAILED, None),
    "unlabeled": (Stage.EMBEDDED, Answer.NONE),
    "leased": (Stage.EMBEDDED, Answer.NONE),
    "labeled": (None, Answer.LABELED),
    "skipped": (None, Answer.SKIPPED),
    "auto": (None, Answer.AUTO),
    "disputed": (None, Answer.DISPUTED),
}
_ANSWERED = {answer: state for state, (stage, answer) in _GROUPS.items() if stage is None}


def page(
    connection: Connection,
    project: Project,
    links: Links,
    state: ImageState | None,
    label: str | None,
    limit: int,
    cursor: str | None,
) -> ImagePage:
    """In order of id."""
    if label is not None and label not in project.classes:
        raise Invalid(classes.no_such_class(project, label))
    first = listed().where(images.c.name > _after(cursor)).order_by(images.c.name).limit(limit + 1)
    parts = _parts(connection, project, state, None if label is None else project.classes[label])
    # Python and the database both order text by code point.
    found = sorted((image for part in parts for image in connection.execute(first.where(part))), key=lambda i: i.name)
    items = described(project, links, found[:limit])
    following = base64.urlsafe_b64encode(items[-1].id.encode()).decode() if len(found) > limit else None
    return ImagePage(items=items, next_cursor=following)


def listed() -> Select[*tuple[Any, ...]]:
    return select(images, pool.leased().label("leased"))


def described(project: Project, links: Links, found: Sequence[Record]) -> list[ImageInfo]:
    """`found` are rows of `listed`."""
    reader = TagReader(project)
    return [
        ImageInfo(
            id=image.name,
            url=links.url(image),
            state=_state(image),
            label=project.class_names.get(image.class_id),
            labels=reader.present(image.tags),
            source=image.source,
            error=image.error,
        )
        for image in found
    ]


def _after(cursor: str | None) -> str:
    try:
        return base64.b64decode(cursor or "", altchars=b"-_", validate=True).decode()
    except ValueError:
        raise Invalid("The cursor is not one that this service gave. Pass `next_cursor` as it came.") from None


def _parts(
    connection: Connection, project: Project, state: ImageState | None, class_id: int | None
) -> list[ColumnElement[bool]]:
    """Together they pick the images. For each, an index has them in order of id, or they are few."""
    if state is None and class_id is None:
        return [images.c.project_id == project.id]
    stage, answer = _GROUPS[state or "labeled"]
    if class_id is not None:
        if answer not in (None, Answer.LABELED, Answer.AUTO):
            return []
        answer = Answer.LABELED if answer is None else answer
    elif state == "leased":
        held = select(leases.c.image_id).where(leases.c.project_id == project.id, leases.c.expires_at > time.time())
        return [images.c.id.in_(held) & (images.c.stage == stage) & (images.c.answer == answer)]
    sizes = tallies.groups(connection, project.id, class_id or tallies.ALL)
    groups = [group for group in sizes if stage in (None, group[0]) and answer in (None, group[1])]
    exactly = [(images.c.stage == group[0]) & (images.c.answer == group[1]) for group in groups]
    mine = images.c.project_id == project.id
    if class_id is None:
        return [mine & group & (~pool.leased() if state == "unlabeled" else true()) for group in exactly]
    tagged = select(image_tags.c.image_id).where(image_tags.c.class_id == class_id)
    if project.config.task == "multi" and tallies.total(sizes) < pool.FEW:
        return [images.c.id.in_(tagged) & group for group in exactly]
    if project.config.task == "multi":
        return [mine & group & tagged.where(image_tags.c.image_id == images.c.id).exists() for group in exactly]
    return [(images.c.class_id == class_id) & group for group in exactly]


def _state(image: Record) -> ImageState:
    if image.answer != Answer.NONE:
        return _ANSWERED[image.answer]
    if image.stage != Stage.EMBEDDED:
        return "failed" if image.stage == Stage.FAILED else "embedding"
    return "leased" if image.leased else "unlabeled"
