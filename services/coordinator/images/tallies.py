"""How many images are in each state, kept as they change so that no request counts rows.

Whatever adds or deletes images, or sets their stage, answer, class or tags, calls `shift` or works inside `following`.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, bindparam, delete, func, select, text

from whichnext.services.coordinator.db.database import chunks
from whichnext.services.coordinator.db.schema import Answer, Stage, images, leases, tallies
from whichnext.shared.api.projects import Counts

State = tuple[int, int, tuple[int, ...]]  # the stage, the answer, and the class or tags

ALL = 0  # in place of a class
_ADD = text(
    "INSERT INTO tallies (project_id, class_id, stage, answer, size) "
    "VALUES (:project, :class_id, :stage, :answer, :size) "
    "ON CONFLICT (project_id, class_id, stage, answer) DO UPDATE SET size = tallies.size + excluded.size"
)
_STATES = select(*images.c["project_id", "stage", "answer", "class_id", "tags"]).where(
    images.c.id.in_(bindparam("ids", expanding=True))
)
_MINE = tallies.c.project_id == bindparam("project")
_GROUPS = select(*tallies.c["stage", "answer", "size"]).where(_MINE, tallies.c.class_id == bindparam("class_id"))
_BY_CLASS = select(*tallies.c["class_id", "size"]).where(_MINE, tallies.c.answer == Answer.LABELED)
_PROJECTS: Any = bindparam("projects", expanding=True)
_TOTALS = select(*tallies.c["project_id", "stage", "answer", "size"]).where(
    tallies.c.project_id.in_(_PROJECTS), tallies.c.class_id == ALL
)
_LEASED = (
    select(leases.c.project_id, func.count())
    .where(leases.c.project_id.in_(_PROJECTS), leases.c.expires_at > bindparam("now"))
    .group_by(leases.c.project_id)
)


def state(stage: int, answer: int = Answer.NONE, class_id: int | None = None, tags: Any = None) -> State:
    """From the columns of an image."""
    return stage, answer, (class_id,) if class_id else tuple(tags[0]) if tags else ()


def shift(connection: Connection, project_id: int, old: Iterable[State], new: Iterable[State]) -> None:
    """Images have left the `old` states and entered the `new` ones."""
    moves, changes = Counter(new), Counter[tuple[int, int, int]]()
    moves.subtract(Counter(old))
    for (stage, answer, class_ids), size in moves.items():
        for class_id in (ALL, *class_ids):
            changes[class_id, stage, answer] += size
    _add(connection, project_id, changes)


@contextmanager
def following(connection: Connection, image_ids: Collection[int]) -> Iterator[None]:
    """Takes note of whatever the block does to these images, which are of one project."""

    def now() -> list[Any]:
        return [row for part in chunks(list(image_ids)) for row in connection.execute(_STATES, {"ids": part}).all()]

    before = now()
    yield
    if before:
        old, new = ([state(*row[1:]) for row in rows] for rows in (before, now()))
        shift(connection, before[0].project_id, old, new)


def all_waiting(connection: Connection, project_id: int) -> None:
    """Every image is to be embedded again."""
    changes = Counter[tuple[int, int, int]]()
    for row in connection.execute(delete(tallies).where(_MINE).returning(tallies), {"project": project_id}):
        changes[row.class_id, Stage.WAITING, row.answer] += row.size
    _add(connection, project_id, changes)


def groups(connection: Connection, project_id: int, class_id: int = ALL) -> dict[tuple[int, int], int]:
    """By stage and answer, those that are not empty."""
    found = connection.execute(_GROUPS, {"project": project_id, "class_id": class_id})
    return {(stage, answer): size for stage, answer, size in found if size}


def total(sizes: dict[tuple[int, int], int], stage: Stage | None = None, answer: Answer | None = None) -> int:
    """Of `groups`."""
    return sum(size for group, size in sizes.items() if stage in (None, group[0]) and answer in (None, group[1]))


def counts(connection: Connection, project_ids: Sequence[int]) -> list[Counts]:
    """One for each."""
    sizes, leased = defaultdict[int, dict[tuple[int, int], int]](dict), Counter[int]()
    for part in chunks(project_ids):
        for project_id, stage, answer, size in connection.execute(_TOTALS, {"projects": part}).all():
            sizes[project_id][stage, answer] = size
        leased.update(dict(connection.execute(_LEASED, {"projects": part, "now": time.time()}).all()))
    return [_counts(sizes[project_id], leased[project_id]) for project_id in project_ids]


def labelled_by_class(connection: Connection, project_id: int) -> Counter[int]:
    sizes = Counter[int]()
    for class_id, size in connection.execute(_BY_CLASS, {"project": project_id}).all():
        sizes[class_id] += size
    return sizes


def _counts(sizes: dict[tuple[int, int], int], leased: int) -> Counts:
    return Counts(
        images=total(sizes),
        embedded=total(sizes, Stage.EMBEDDED),
        failed=total(sizes, Stage.FAILED),
        labeled=total(sizes, answer=Answer.LABELED),
        skipped=total(sizes, answer=Answer.SKIPPED),
        auto=total(sizes, answer=Answer.AUTO),
        disputed=total(sizes, answer=Answer.DISPUTED),
        leased=leased,
    )


def _add(connection: Connection, project_id: int, changes: Counter[tuple[int, int, int]]) -> None:
    if rows := [
        {"project": project_id, "class_id": class_id, "stage": int(stage), "answer": int(answer), "size": size}
        for (class_id, stage, answer), size in changes.items()
        if size
    ]:
        connection.execute(_ADD, rows)
