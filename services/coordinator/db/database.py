"""Transactions, with the same promises on SQLite and PostgreSQL."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar
from weakref import WeakValueDictionary

import alembic.command
import alembic.util
from sqlalchemy import Connection
from sqlalchemy.exc import DatabaseError

from whichnext.services.coordinator.db import migrations
from whichnext.services.coordinator.db.driver import Driver
from whichnext.services.coordinator.db.sqlite import Sqlite
from whichnext.shared.errors import Conflict, Invalid, Unavailable

log = logging.getLogger(__name__)

T = TypeVar("T")


def chunks(items: Sequence[T], size: int = 2000) -> Iterator[Sequence[T]]:
    """Pieces small enough for one statement, and for one transaction that others wait behind."""
    return (items[start : start + size] for start in range(0, len(items), size))


class _Guards(threading.local):
    checks: tuple[Callable[[Connection], object], ...] = ()


class Database:
    """Writes happen one after another, also between processes. A read sees one moment."""

    def __init__(self, url: str) -> None:
        self._driver = driver_for(url)
        self.shared = self._driver.shared
        self._turnstile, self._writing, self._naming = threading.Lock(), threading.Lock(), threading.Lock()
        self._after_commit: list[Callable[[], object]] = []
        self._guards = _Guards()
        self._named: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    def read(self) -> AbstractContextManager[Connection]:
        """One consistent snapshot."""
        return self._driver.readers.connect()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """On disk once the block ends; undone if it raises."""
        # The turnstile keeps a thread that writes in a loop from overtaking one that waits.
        with self._turnstile:
            self._writing.acquire()
        actions = self._after_commit = []
        try:
            with self._driver.write() as connection:
                for check in self._guards.checks:
                    check(connection)
                yield connection
        finally:
            self._writing.release()
        for action in actions:
            action()

    def after_commit(self, action: Callable[[], object]) -> None:
        """Call inside `write`."""
        self._after_commit.append(action)

    @contextmanager
    def guarded(self, check: Callable[[Connection], object]) -> Iterator[None]:
        """Meanwhile, each write of this thread begins with `check`, which refuses it by raising."""
        before = self._guards.checks
        self._guards.checks = (*before, check)
        try:
            yield
        finally:
            self._guards.checks = before

    @contextmanager
    def exclusive(self, name: str, *, idle_seconds: int = 0) -> Iterator[None]:
        """One thread of one coordinator at a time. Enter it outside any write.

        A holder loses its place with its connection, or after `idle_seconds` without a write. Its writes then fail.
        """
        with self._naming:
            lock = self._named.setdefault(name, threading.Lock())
        with lock, self._driver.hold(name, idle_seconds) as confirm, self.guarded(lambda _: confirm()):
            yield

    def alone(self, connection: Connection) -> bool:
        """Whether no other process has the database open."""
        return self._driver.alone(connection)

    def scrub(self) -> bool:
        """Call outside `write`. False if it must be tried again."""
        with self._writing:
            return self._driver.scrub()

    def close(self) -> None:
        with self._writing:
            self._driver.close()

    def _migrate(self) -> None:
        """In one transaction, so that a crash or a full disk leaves the tables as they were."""
        name = self._driver.name
        try:
            with _MIGRATING, self.write() as connection:
                if (found := migrations.current(connection)) != (newest := migrations.newest()):
                    if found:
                        log.info("The database has revision %s, and this release uses %s", found, newest)
                    alembic.command.upgrade(migrations.config(connection), "head")
                self._driver.adapt(connection)
        except alembic.util.CommandError as error:
            raise Conflict(f"{name} was written by a newer whichnext ({error}). Upgrade this one.") from error
        except DatabaseError as error:
            raise Unavailable(f"{name} cannot be opened ({error.orig}). {self._driver.remedy}") from error


_MIGRATING = threading.Lock()  # Alembic keeps its context in globals


def driver_for(url: str) -> Driver:
    scheme, _, rest = url.partition("://")
    if scheme == "sqlite" and rest.startswith("/"):
        return Sqlite(rest[1:])
    if scheme not in ("postgresql", "postgres", "postgresql+psycopg"):
        raise Invalid("WHICHNEXT_DATABASE_URL must be postgresql://user@host/database or sqlite:////absolute/path.db.")
    try:
        from whichnext.services.coordinator.db.postgres import Postgres
    except ImportError as error:
        raise Unavailable(f"PostgreSQL needs an extra ({error}). Install whichnext[postgres].") from error
    return Postgres(f"postgresql://{rest}")
