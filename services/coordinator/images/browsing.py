"""Listing a project's images."""

import base64
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, select

from whichnext.services.coordinator.access.links import Links
from whichnext.services.coordinator.catalog import classes
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.schema import Answer, Stage, images
from whichnext.services.coordinator.images import pool
from whichnext.services.coordinator.labelling.tags import TagReader
from whichnext.shared.api.pool import ImageInfo, ImagePage, ImageState
from whichnext.shared.errors import Invalid

_ANSWERED: dict[int, ImageState] = {
    Answer.LABELED: "labeled",
    Answer.SKIPPED: "skipped",
    Answer.AUTO: "auto",
    Answer.DISPUTED: "disputed",
}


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
    where = [images.c.project_id == project.id, images.c.name > _after(cursor)]
    if label is not None:
        if label not in project.classes:
            raise Invalid(classes.no_such_class(project, label))
        where.append(
            classes.labelled_as(project, project.classes[label], Answer.AUTO if state == "auto" else Answer.LABELED)
        )
    if narrowed := state or (label and "labeled"):
        matching = _in_state(project, narrowed)
        few = pool.if_few(connection, matching)
        where[0] = matching if few is None else few
    query = listed().where(*where).order_by(images.c.name)
    found = connection.execute(query.limit(limit + 1)).all()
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


def _in_state(project: Project, state: str) -> ColumnElement[bool]:
    open_images = pool.at(project.id, Stage.EMBEDDED, Answer.NONE)
    return {
        "embedding": pool.at(project.id, Stage.WAITING, Answer.NONE),
        "failed": pool.at(project.id, Stage.FAILED),
        "unlabeled": open_images & ~pool.leased(),
        "leased": open_images & pool.leased(),
        "labeled": pool.at(project.id, answer=Answer.LABELED),
        "skipped": pool.at(project.id, answer=Answer.SKIPPED),
        "auto": pool.at(project.id, answer=Answer.AUTO),
        "disputed": pool.at(project.id, answer=Answer.DISPUTED),
    }[state]


def _state(image: Record) -> ImageState:
    if image.answer != Answer.NONE:
        return _ANSWERED[image.answer]
    if image.stage != Stage.EMBEDDED:
        return "failed" if image.stage == Stage.FAILED else "embedding"
    return "leased" if image.leased else "unlabeled"
