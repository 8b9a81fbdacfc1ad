"""Making sure that a database and a store belong together.

With another store, a coordinator would name files that others lack, and take all that it misses for lost.
"""

import uuid

from sqlalchemy import Connection, insert, select

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.db.schema import projects, secrets, shards
from whichnext.shared.errors import Conflict
from whichnext.shared.store import Store

NAME = "store"  # of the mark among the secrets
_MARKS = "databases"


def check(backend: Backend) -> None:
    """The first coordinator leaves a mark in its store, which the later ones must find in theirs."""
    store = backend.store
    with backend.db.write() as connection:
        if key := _mark(connection):
            if not store.has(key):
                raise Conflict(
                    f"This database belongs with another store than {store.place}: the one that holds {key}. "
                    "Give every coordinator and worker the same WHICHNEXT_STORE_URL. "
                    "If that store is lost, put an empty file of that name in this one, to go on with the labels."
                )
        elif not backend.db.shared and not connection.execute(select(projects.c.id)).first() and _was_in_use(store):
            # SQLite takes a file that is empty or gone for a new database.
            raise Conflict(
                f"The database is empty, but {store.place} holds the projects of one. Give its WHICHNEXT_DATABASE_URL, "
                "or restore a backup. To start afresh, use another --data or store."
            )
        elif _could_belong(connection, store):
            store.put(key := f"{_MARKS}/{uuid.uuid4().hex}", b"")
            connection.execute(insert(secrets), {"name": NAME, "value": key.encode()})


def holds(backend: Backend) -> bool:
    """False as well while the store's disk is not mounted."""
    with backend.db.read() as connection:
        key = _mark(connection)
    return key is not None and backend.store.has(key)


def _mark(connection: Connection) -> str | None:
    mark: bytes | None = connection.scalar(select(secrets.c.value).where(secrets.c.name == NAME))
    return None if mark is None else mark.decode()


def _was_in_use(store: Store) -> bool:
    return all(any(store.older_than(folder, 0)) for folder in (_MARKS, "projects"))


def _could_belong(connection: Connection, store: Store) -> bool:
    """For a database of a release that left no mark, or one that was restored."""
    keys = connection.scalars(select(shards.c.key).limit(20)).all()
    return not keys or len(store.missing(keys)) < len(keys)
