"""Moving many rows out of a database or into it, without holding up those who serve from it."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, Engine, NullPool, Table, create_engine, event, func, select, text

from whichnext.services.coordinator.db import migrations
from whichnext.services.coordinator.db.database import Database, driver_for

_SQLITE = "sqlite:///"


@contextmanager
def reader(url: str, *, frozen: bool = False) -> Iterator[Engine]:
    """Each connection sees one moment. It neither owns nor upgrades the database. A `frozen` file has no writer."""
    if url.startswith(_SQLITE):
        address = f"{Path(url.removeprefix(_SQLITE)).resolve().as_uri()}?mode=ro&immutable={int(frozen)}"
        engine = create_engine(
            _SQLITE,
            creator=lambda: sqlite3.connect(address, uri=True, timeout=30, isolation_level=None),
            poolclass=NullPool,
        )
        event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    else:
        engine = driver_for(url).readers
    try:
        yield engine
    finally:
        engine.dispose()


def sqlite_url(file: Path) -> str:
    return f"{_SQLITE}{file}"


def is_current(connection: Connection) -> bool:
    """Whether its tables are those of this version."""
    return migrations.current(connection) == migrations.newest()


def last_id(connection: Connection, table: Table) -> int:
    """The highest that was ever given out. Call inside `write`."""
    if connection.dialect.name == "sqlite":
        query = "SELECT seq FROM sqlite_sequence WHERE name = :name"
    else:
        query = "SELECT pg_sequence_last_value(CAST(pg_get_serial_sequence(:name, 'id') AS regclass))"
    counted = connection.scalar(text(query), {"name": table.name})
    return max(counted or 0, connection.scalar(select(func.max(table.c.id))) or 0)


def reserve_ids(connection: Connection, table: Table, up_to: int) -> None:
    """Have new rows get higher ones. Call inside `write`."""
    values = {"name": table.name, "last": max(up_to, last_id(connection, table))}
    if connection.dialect.name != "sqlite":
        connection.execute(text("SELECT setval(pg_get_serial_sequence(:name, 'id'), :last)"), values)
    elif table.dialect_options["sqlite"]["autoincrement"]:
        connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), values)
        connection.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :last)"), values)


@contextmanager
def long_write(db: Database) -> Iterator[Connection]:
    """One transaction that other writers need not wait for. Only for rows that nobody else knows of yet."""
    if not db.shared:
        with db.write() as connection:
            yield connection
        return
    with db.read() as connection:
        connection.exec_driver_sql(
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED, READ WRITE; SET LOCAL synchronous_commit = on"
        )
        yield connection
        connection.commit()
