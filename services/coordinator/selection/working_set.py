"""The bounded part of a pool that one selection looks at.

A window slides round the shuffled pool, a step with each round of answers, so every image comes into view.
Beside it stand the rows that training asked to see again: the most doubtful, and likely members of rare classes.
"""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, and_, case, select

from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.db.columns import integer_columns
from whichnext.services.coordinator.db.schema import Answer, Stage, images
from whichnext.services.coordinator.images import pool
from whichnext.services.coordinator.labelling import history
from whichnext.shared.arrays import Array

WINDOW = 3072
STEP = 384
CARRY = 1024


class Turn(BaseModel):
    cursor: int  # the rank at which the window starts
    carried: list[int] = []


class Rotation(BaseModel):
    """`now` holds until another answer arrives, so that asking twice sees the same candidates."""

    event: int
    now: Turn
    next: Turn


@dataclass(frozen=True)
class Filter:
    prefix: str | None = None
    added_after: datetime | None = None

    def clauses(self) -> list[ColumnElement[bool]]:
        clauses: list[ColumnElement[bool]] = []
        if self.prefix:
            clauses.append(images.c.name.between(self.prefix, self.prefix + "\U0010ffff"))
        if self.added_after:
            clauses.append(images.c.added_at > self.added_after.timestamp())
        return clauses


@dataclass(frozen=True)
class WorkingSet:
    rows: Array
    rotation: Rotation | None  # None if this is all that can be chosen from; else it lacks the next carried rows
    upcoming: Array | None = None  # the rows that the window slides onto next


def unanswered(connection: Connection, project_id: int, only: Filter, stage: Stage) -> list[ColumnElement[bool]]:
    clauses = only.clauses()
    if clauses and (few := pool.if_few(connection, images.c.project_id == project_id, *clauses)) is not None:
        return [few, images.c.stage == stage, images.c.answer == Answer.NONE]
    return [pool.at(project_id, stage, Answer.NONE), *clauses]


def available(connection: Connection, project_id: int, only: Filter) -> list[ColumnElement[bool]]:
    return [*unanswered(connection, project_id, only, Stage.EMBEDDED), ~pool.leased()]


def still_available(connection: Connection, project_id: int, only: Filter, rows: list[int]) -> dict[int, int]:
    """Row to image id. Asking for `event_id`, which no index holds, keeps SQLite from scanning the state index."""
    free = case((and_(images.c.event_id.is_(None), *only.clauses()), 1), else_=0)
    named = images.c.project_id == project_id, images.c.row.in_(rows)
    found = integer_columns(connection, select(images.c.row, images.c.id, free).where(*named, ~pool.leased()))
    return dict(found[:2, found[2] > 0].T.tolist())


def draw(connection: Connection, project: Project, only: Filter, *, with_carried: bool) -> WorkingSet:
    event = history.last_event(connection, project.id)
    turn = Turn(cursor=pool.rank(str(project.config.seed)))
    if project.rotation:
        stored = Rotation.model_validate(project.rotation)
        turn = stored.now if stored.event == event else stored.next
    query = select(images.c.rank, images.c.row).where(*available(connection, project.id, only)).order_by(images.c.rank)
    size = WINDOW + CARRY
    ranks, rows = integer_columns(connection, query.where(images.c.rank >= turn.cursor).limit(size))
    if len(rows) < size:
        rest = integer_columns(connection, query.where(images.c.rank < turn.cursor).limit(size - len(rows)))
        ranks, rows = np.hstack([(ranks, rows), rest])
    if len(rows) < size:
        return WorkingSet(rows, None)

    still = still_available(connection, project.id, only, turn.carried) if with_carried else {}
    carried = np.array([row for row in turn.carried if row in still], np.int64)
    rows = np.r_[carried, rows[~np.isin(rows, carried)]]
    following = Turn(cursor=int(ranks[STEP]), carried=turn.carried)
    return WorkingSet(rows[:size], Rotation(event=event, now=turn, next=following), rows[size : size + STEP])
