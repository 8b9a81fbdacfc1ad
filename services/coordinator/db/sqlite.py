"""The embedded database."""

import shutil
import sqlite3
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from pathlib import Path

import filelock
from sqlalchemy import Connection, Engine, create_engine, event
from sqlalchemy.engine import ExceptionContext

from whichnext.services.coordinator.db.driver import DatabaseDown, InUse
from whichnext.shared import limits
from whichnext.shared.errors import DiskFull

_BUSY_SECONDS = 30
_SCRUB_MILLISECONDS = 250


class Sqlite:
    """One process owns the file, and one connection writes and checkpoints.

    SQLite before 3.51.3 can corrupt a file when a write races a checkpoint on another connection.
    """

    shared = False
    remedy = "Check the disk, or restore it."

    def __init__(self, file: str) -> None:
        self.name, path = file, Path(file)
        self._owner = filelock.FileLock(f"{path}.lock", thread_local=False)
        try:
            self._owner.acquire(blocking=False)
        except filelock.Timeout:
            raise InUse(f"Another whichnext is using {path.parent}. Stop it, or give another --data.") from None
        pragmas = ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON", "cache_size=-65536")
        self._writer = _engine(path, "BEGIN IMMEDIATE", pragmas, 1)
        self.readers = _engine(path, "BEGIN", ("query_only=ON",), 16)

    def write(self) -> AbstractContextManager[Connection]:
        return self._writer.begin()

    def hold(self, name: str, idle_seconds: int) -> AbstractContextManager[Callable[[], object]]:
        """There is no other process."""
        return nullcontext(lambda: None)

    def alone(self, connection: Connection) -> bool:
        return True

    def adapt(self, connection: Connection) -> None:
        """The revisions are all it needs."""

    def scrub(self) -> bool:
        """Freed pages are zeroed, but the log still has their old content. A long read is not waited for."""
        with closing(self._writer.raw_connection()) as connection, closing(connection.cursor()) as cursor:
            cursor.execute(f"PRAGMA busy_timeout={_SCRUB_MILLISECONDS}")
            try:
                cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                return not cursor.fetchall()[0][0]
            finally:
                cursor.execute(f"PRAGMA busy_timeout={1000 * _BUSY_SECONDS}")

    def close(self) -> None:
        self.readers.dispose()
        self._writer.dispose()
        self._owner.release()


def _engine(path: Path, begin: str, pragmas: tuple[str, ...], size: int) -> Engine:
    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        for pragma in pragmas:
            connection.execute(f"PRAGMA {pragma}")
        return connection

    engine = create_engine(
        "sqlite:///whichnext.db", creator=connect, pool_size=size, max_overflow=-1, hide_parameters=True
    )
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(begin))
    event.listen(engine, "handle_error", partial(_translate, path))
    return engine


def _translate(path: Path, context: ExceptionContext) -> Exception | None:
    error = context.original_exception
    match getattr(error, "sqlite_errorcode", 0) & 0xFF:
        case sqlite3.SQLITE_FULL:
            return DiskFull.under("the database")
        # So SQLite reports having no room to create its log, or the index of that.
        case sqlite3.SQLITE_IOERR | sqlite3.SQLITE_CANTOPEN if shutil.disk_usage(path.parent).free < limits.MIB:
            return DiskFull.under("the database")
        case sqlite3.SQLITE_IOERR | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY:
            return DatabaseDown(f"{path.name} cannot be used ({error}). Check its disk, quota and permissions.")
        case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
            return DatabaseDown(f"{path.name} is damaged ({error}). Keep the data folder, and restore a backup.")
    return None
