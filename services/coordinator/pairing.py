"""Making sure that all coordinators of a database use one store. Otherwise each would name files that others lack."""

import uuid

from sqlalchemy import insert, select

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.db.schema import secrets
from whichnext.shared.errors import Conflict

_NAME = "store"


def check(backend: Backend) -> None:
    """The first coordinator leaves a mark in its store, which the later ones must find in theirs."""
    with backend.db.write() as connection:
        mark = connection.scalar(select(secrets.c.value).where(secrets.c.name == _NAME))
        key = mark.decode() if mark else f"databases/{uuid.uuid4().hex}"
        if mark is None:
            backend.store.put(key, b"")
            connection.execute(insert(secrets), {"name": _NAME, "value": key.encode()})
        elif not backend.store.has(key):
            raise Conflict(
                f"This database belongs with another store: the one that holds {key}. "
                "Give every coordinator and worker the same WHICHNEXT_STORE_URL."
            )
