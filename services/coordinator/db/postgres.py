"""A PostgreSQL database, which several coordinators may share."""

import hashlib
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import Connection, Engine, create_engine, event, text
from sqlalchemy.engine import ExceptionContext

from whichnext.services.coordinator.db.driver import DatabaseDown
from whichnext.services.coordinator.db.schema import metadata
from whichnext.services.coordinator.db.statistics import Statistics
from whichnext.shared.errors import DiskFull, Invalid

# Either end notices within half a minute that the other's machine has gone.
_CLIENT = {
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
    "fallback_application_name": "whichnext",
}
_SESSION = """
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
    SET tcp_user_timeout = 25000;
    SET jit = off; SET enable_seqscan = off;
"""  # Each query was written for an index, and statistics lag behind an import.
_READER = """
    SET default_transaction_isolation = 'repeatable read'; SET default_transaction_read_only = on;
"""
# A writer must see what was committed while it waited for the lock. One that freezes must not keep the lock.
_WRITER = """
    SET default_transaction_isolation = 'read committed'; SET idle_in_transaction_session_timeout = '120s';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
"""
# Each connection holds a shared lock on this number and one of its process, by which others see that it lives.
_PRESENT = 0x776E7874
_OTHERS = """
    SELECT count(*) FROM pg_locks JOIN pg_database ON pg_database.oid = database AND datname = current_database()
    WHERE locktype = 'advisory' AND objsubid = 2 AND classid::bigint = :present AND objid::bigint != :mine
"""
_SORTED_BY_LOCALE = """
    SELECT quote_ident(tablename), quote_ident(column_name)
    FROM information_schema.columns JOIN pg_tables ON (schemaname, tablename) = (table_schema, table_name)
    WHERE schemaname = current_schema() AND tablename = ANY(:tables) AND data_type = 'text' AND collation_name IS NULL
"""


class _Text(StrDumperUnknown):
    """PostgreSQL has no NUL in text. U+0001 sorts the same way and is in no id or name either, so it finds nothing."""

    def dump(self, obj: str) -> bytes:
        return obj.replace("\0", "\1").encode()


class Postgres:
    shared = True
    remedy = "Give whichnext a database of its own, in which its user may create tables."

    def __init__(self, url: str) -> None:
        self._parameters = _parameters(url)
        self.name = f"The PostgreSQL database {self._parameters.get('dbname', '')}".strip()
        self._number = secrets.randbits(31)
        self._writer = self._engine(_WRITER, 1)
        self.readers = self._engine(_READER, 12)
        self._statistics = Statistics(self._writer, self.readers)

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._writer.begin() as connection:
            connection.exec_driver_sql(_lock("write"))
            yield connection
        self._statistics.committed()

    @contextmanager
    def hold(self, name: str, idle_seconds: int) -> Iterator[Callable[[], object]]:
        connection = self.readers.connect()
        try:
            timeout = f"SET LOCAL idle_in_transaction_session_timeout = '{idle_seconds}s'"
            connection.exec_driver_sql(f"SET TRANSACTION ISOLATION LEVEL READ COMMITTED; {timeout}; {_lock(name)}")

            def confirm() -> None:
                if connection.invalidated:
                    raise self._down("a lock was lost")
                connection.exec_driver_sql("SELECT 1")

            yield confirm
        finally:
            with suppress(DatabaseDown):  # what was committed under the lock stands
                connection.rollback()
            connection.close()

    def alone(self, connection: Connection) -> bool:
        return not connection.scalar(text(_OTHERS), {"present": _PRESENT, "mine": self._number})

    def adapt(self, connection: Connection) -> None:
        """Text sorts by code point, as it does in SQLite and Python, whatever the database's locale."""
        if connection.exec_driver_sql("SHOW server_encoding").scalar() != "UTF8":
            raise Invalid(f"{self.name} cannot hold all of Unicode. Create it with ENCODING 'UTF8'.")
        for table, column in connection.execute(text(_SORTED_BY_LOCALE), {"tables": [*metadata.tables]}).all():
            connection.exec_driver_sql(f'ALTER TABLE {table} ALTER {column} TYPE text COLLATE "C"')

    def scrub(self) -> bool:
        """That is for the server's vacuum."""
        return True

    def close(self) -> None:
        self._statistics.close()
        self.readers.dispose()
        self._writer.dispose()

    def _engine(self, settings: str, size: int) -> Engine:
        def connect() -> psycopg.Connection[Any]:
            # Only a statement that runs for many rows at once is prepared: the best plan for others depends on values.
            connection = psycopg.connect(**self._parameters, autocommit=True, prepare_threshold=2**62)
            connection.execute(f"{_SESSION} {settings} SELECT pg_advisory_lock_shared({_PRESENT}, {self._number})")
            connection.autocommit = False
            connection.adapters.register_dumper(str, _Text)
            return connection

        engine = create_engine(
            "postgresql+psycopg://",
            creator=connect,
            pool_size=size,
            max_overflow=-1,
            pool_pre_ping=True,
            hide_parameters=True,
            use_native_hstore=False,
        )
        event.listen(engine, "handle_error", self._translate)
        return engine

    def _translate(self, context: ExceptionContext) -> Exception | None:
        error = context.original_exception
        if context.is_pre_ping:
            return None
        cause = str(error).partition("\n")[0]
        if isinstance(error, psycopg.errors.DiskFull):
            return DiskFull.under("PostgreSQL's data")
        if isinstance(error, psycopg.DataError | psycopg.errors.ProgramLimitExceeded):
            return Invalid(f"The database cannot take a value in this request ({cause}). Send another.")
        return self._down(cause) if context.is_disconnect or isinstance(error, psycopg.OperationalError) else None

    def _down(self, cause: str) -> DatabaseDown:
        return DatabaseDown(
            f"{self.name} is not available ({cause}). "
            "Try again once it is back; with the same Idempotency-Key, a write takes effect only once."
        )


def _parameters(url: str) -> dict[str, Any]:
    """libpq's messages about a URL quote it, and it takes part of a password with a bare @ or / for the address."""
    try:
        given = conninfo_to_dict(url)
    except psycopg.ProgrammingError:
        given = None
    if given is None or any("@" in str(given.get(part, "")) for part in ("host", "port", "dbname")):
        raise Invalid(
            "WHICHNEXT_DATABASE_URL is not a valid PostgreSQL URL. Write postgresql://user:password@host:5432/database,"
            " and percent-encode any @, /, % or space in the password, or give that as PGPASSWORD."
        )
    timeout = os.environ.get("PGCONNECT_TIMEOUT", 5)
    return {**_CLIENT, "connect_timeout": timeout, **given, "client_encoding": "UTF8"}


def _lock(name: str) -> str:
    """Waits its turn, in order of arrival, and holds until the transaction ends."""
    key = int.from_bytes(hashlib.blake2b(f"whichnext {name}".encode(), digest_size=7).digest())
    return f"SELECT pg_advisory_xact_lock({key})"
