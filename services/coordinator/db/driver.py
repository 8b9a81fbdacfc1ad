"""What differs from one kind of database to the other."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

from sqlalchemy import Connection, Engine

from whichnext.shared.errors import Conflict, Unavailable


class InUse(Conflict):
    """Another process owns the database."""


class DatabaseDown(Unavailable):
    """No fault of the work at hand, which can be done again."""


class Driver(Protocol):
    name: str  # for messages, so without a password
    remedy: str  # for when it cannot be opened
    shared: bool  # whether other coordinators may be using it
    readers: Engine

    def write(self) -> AbstractContextManager[Connection]:
        """A transaction that no other process writes during. One thread calls this at a time."""

    def hold(self, name: str, idle_seconds: int) -> AbstractContextManager[Callable[[], object]]:
        """Keep other processes from holding `name`. Gives a function that raises once that no longer holds."""

    def alone(self, connection: Connection) -> bool:
        """Whether no other process has the database open."""

    def adapt(self, connection: Connection) -> None:
        """Finish what the revisions built."""

    def scrub(self) -> bool:
        """Overwrite what is left of deleted rows, where that is cheap. False if it must be tried again."""

    def close(self) -> None: ...
