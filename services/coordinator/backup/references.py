"""Which rows belong to a project, and which of their values name other rows or stored files.

Foreign keys say most of it. The rest is listed here.
"""

import importlib
import pkgutil
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Table, select

from whichnext.services.coordinator import db
from whichnext.services.coordinator.catalog.records import image_key
from whichnext.services.coordinator.db.schema import Id, images, jobs, metadata, projects
from whichnext.services.coordinator.models import bulk_predictions

for _module in pkgutil.iter_modules(db.__path__):
    if _module.name.endswith("_tables"):
        importlib.import_module(f"{db.__name__}.{_module.name}")

# A value's kind is one of these two, or the name of the table whose numeric id it is.
KEY = "key"  # of a stored file
NAME = "name"  # random text that must be unique in a deployment

DEPLOYMENT = ("secrets", "tokens")  # they travel only with a whole deployment
LEFT_OUT = ("receipts",)
_PASSING_JOBS = (bulk_predictions.KIND,)  # their results are files that hold ids, and can be made again
HOLD = "held_until"  # by a process that the restored deployment does not have

# By table and column. Further parts lead into JSON, where * stands for every entry.
LISTED = {
    "answers.class_id": "classes",
    "answers.event_id": "label_events",
    "audit_images.image_id": "images",
    "audits.class_ids.*": "classes",
    "confirmations.last_event": "label_events",
    "detector_versions.job_id": NAME,
    "detector_versions.labels.*.key": KEY,
    "image_tags.class_id": "classes",
    "images.class_id": "classes",
    "images.event_id": "label_events",
    "images.job_id": NAME,
    "jobs.id": NAME,
    "jobs.progress.last_image": "images",
    "label_events.image_id": "images",
    "projects.rotation.event": "label_events",
    "shards.key": KEY,
    "spaces.geometry": KEY,
    "spaces.info.prepared.keys.*": KEY,
    "studies.id": NAME,
    "studies.images.*": "images",
    "studies.key": NAME,
    "tallies.class_id": "classes",
    "trends.checkpoint.key.0": "spaces",
    "versions.geometry": KEY,
    "versions.key": KEY,
    "versions.last_event": "label_events",
    "versions.names": KEY,
    "webhooks.id": NAME,
    **{f"{table}.tags.{part}": "classes" for table in ("answers", "images") for part in ("0.*", "1.*", "2")},
}

Row = dict[str, Any]
Change = Callable[[str, Any], Any]  # from a value's kind and the value to what replaces it


def tables() -> list[Table]:
    """Each after those that it depends on."""
    return [table for table in metadata.sorted_tables if table.name not in LEFT_OUT]


def owned(table: Table, chosen: ColumnElement[bool]) -> ColumnElement[bool]:
    """Picks the table's rows of the `chosen` projects."""
    if table is projects:
        return chosen
    link = min(table.foreign_keys, key=lambda key: (key.column.table is not projects, key.parent.name))
    theirs = link.parent.in_(select(link.column).where(owned(link.column.table, chosen)))
    return theirs & jobs.c.kind.not_in(_PASSING_JOBS) if table is jobs else theirs


@cache
def references(table: Table) -> list[tuple[list[str], str]]:
    """The path to each in a row, and its kind."""
    found = [(path.split(".")[1:], kind) for path, kind in LISTED.items() if path.startswith(f"{table.name}.")]
    return found + [([column.name], kind) for column in table.c if (kind := _evident(column))]


def rewrite(table: Table, page: list[Row], change: Change) -> list[Row]:
    """Changes the rows in place."""
    for path, kind in references(table):
        _follow_in(page, path, kind, change)
    return page


def rows(connection: Connection, table: Table, which: ColumnElement[bool], *only: str) -> Iterator[list[Row]]:
    """A page at a time, in the order of their keys."""
    query = (select(*table.c[only]) if only else select(table)).where(which).order_by(*table.primary_key)
    with connection.execute(query.execution_options(yield_per=1000)) as result:
        names = [*result.keys()]
        for page in result.partitions():
            yield [dict(zip(names, row, strict=True)) for row in page]


def visit(connection: Connection, chosen: ColumnElement[bool], wanted: Callable[[str], bool], see: Change) -> None:
    """Shows `see` every value of the wanted kinds. It must return the value."""
    for table in (table for table in tables() if table.name not in DEPLOYMENT):
        if paths := [(path, kind) for path, kind in references(table) if wanted(kind)]:
            for page in rows(connection, table, owned(table, chosen), *{path[0] for path, _ in paths}):
                for path, kind in paths:
                    _follow_in(page, path, kind, see)


def derived_files(connection: Connection, chosen: ColumnElement[bool]) -> list[str]:
    """The keys of the vectors, models and encoders that the rows name."""
    keys: dict[str, str] = {}
    visit(connection, chosen, KEY.__eq__, lambda _, key: keys.setdefault(key, key))
    return sorted(keys)


def uploads(connection: Connection, chosen: ColumnElement[bool], after: int) -> tuple[list[str], int | None]:
    """The keys of the next few stored images, and the id to go on after, if there may be more."""
    uids = dict(connection.execute(select(projects.c.id, projects.c.uid).where(chosen)).all())
    # By id alone, so that each page is one short walk along the primary key.
    query = select(*images.c["id", "project_id", "digest", "path"]).where(images.c.id > after).order_by("id")
    page = connection.execute(query.limit(2000)).all()
    stored = (image for image in page if image.project_id in uids and image.digest and not image.path)
    return sorted({image_key(uids[image.project_id], image.digest) for image in stored}), page[-1].id if page else None


def _evident(column: Column[Any]) -> str | None:
    for key in column.foreign_keys:
        return key.column.table.name if column.type is Id else NAME
    return column.table.name if column.name == "id" and column.type is Id else None


def _follow_in(page: list[Row], path: list[str], kind: str, change: Change) -> None:
    column, inside = path[0], path[1:]
    for row in page:
        if value := row[column]:
            if inside:
                _follow(value, inside, kind, change)
            else:
                row[column] = change(kind, value)


def _follow(holder: Any, path: list[str], kind: str, change: Change) -> None:
    step, rest = path[0], path[1:]
    if isinstance(holder, dict):
        places: Any = holder if step == "*" else (step,) if step in holder else ()
    else:
        places = range(len(holder)) if step == "*" else (int(step),)
    for place in places:
        if value := holder[place]:  # an id of 0 stands for none
            if rest:
                _follow(value, rest, kind, change)
            else:
                holder[place] = change(kind, value)
