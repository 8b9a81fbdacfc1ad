"""Connections and transactions."""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import alembic.command
import alembic.config
import alembic.util
import filelock
from sqlalchemy import Connection, Engine, create_engine, event
from sqlalchemy.exc import DatabaseError

from whichnext.shared.errors import Conflict, Invalid, Unavailable

T = TypeVar("T")

_SQLITE = "sqlite:///"


class InUse(Conflict):
    """Another process owns the database."""


def chunks(items: Sequence[T], size: int = 2000) -> Iterator[Sequence[T]]:
    """Pieces small enough for one statement, and for one transaction that others wait behind."""
    return (items[start : start + size] for start in range(0, len(items), size))


class Database:
    """One process owns the file, and one connection writes and checkpoints.

    SQLite before 3.51.3 can corrupt a file when a write races a checkpoint on another connection.
    """

    def __init__(self, url: str) -> None:
        if not url.startswith(_SQLITE):
            raise Invalid("WHICHNEXT_DATABASE_URL must name a SQLite file, as sqlite:////absolute/path.db.")
        path = Path(url.removeprefix(_SQLITE))
        self._owner = filelock.FileLock(f"{path}.lock", thread_local=False)
        try:
            self._owner.acquire(blocking=False)
        except filelock.Timeout:
            raise InUse(f"Another whichnext is using {path.parent}. Stop it, or give another --data.") from None
        pragmas = ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "cache_size=-65536")
        self._writer = _engine(path, "BEGIN IMMEDIATE", pragmas, 1)
        self._readers = _engine(path, "BEGIN", ("query_only=ON",), 16)
        self._turnstile, self._writing = threading.Lock(), threading.Lock()
        self._after_commit: list[Callable[[], object]] = []
        try:
            self._migrate(path)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One consistent snapshot."""
        with self._readers.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """On disk once the block ends; undone if it raises."""
        # The turnstile keeps a thread that writes in a loop from overtaking one that waits.
        with self._turnstile:
            self._writing.acquire()
        actions = self._after_commit = []
        try:
            with self._writer.begin() as connection:
                yield connection
        finally:
            self._writing.release()
        for action in actions:
            action()

    def after_commit(self, action: Callable[[], object]) -> None:
        """Call inside `write`."""
        self._after_commit.append(action)

    def close(self) -> None:
        with self._writing:
            self._readers.dispose()
            self._writer.dispose()
        self._owner.release()

    def _migrate(self, path: Path) -> None:
        config = alembic.config.Config()
        config.set_main_option("script_location", f"{__package__}:migrations")
        try:
            with self.write() as connection:
                config.attributes["connection"] = connection
                alembic.command.upgrade(config, "head")
        except alembic.util.CommandError as error:
            raise Conflict(f"{path} was written by a newer whichnext ({error}). Upgrade this one.") from error
        except DatabaseError as error:
            raise Unavailable(f"{path} cannot be opened ({error.orig}). Check the disk, or restore it.") from error


def _engine(path: Path, begin: str, pragmas: tuple[str, ...], size: int) -> Engine:
    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
        for pragma in pragmas:
            connection.execute(f"PRAGMA {pragma}")
        return connection

    engine = create_engine(f"{_SQLITE}whichnext.db", creator=connect, pool_size=size, max_overflow=-1)
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(begin))
    return engine
