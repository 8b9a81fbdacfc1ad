"""Erasing what a deleted project alone used: its rows, its stored files, and every copy in a cache."""

from sqlalchemy import Connection, delete, select

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Record, Space
from whichnext.services.coordinator.db.schema import images, label_events, metadata, projects, spaces
from whichnext.services.coordinator.vectors.spaces import prepared_files
from whichnext.shared.contracts.erasure import Caches, Erased, Erasure, ErasureClient

_ROWS_AT_ONCE = 2000


def erase(backend: Backend, project: Record) -> bool:
    """Leaves only a blank row of the project. True once all else is gone. Safe to repeat, also after a crash."""
    with backend.db.read() as connection:
        prepared = _prepared_for(connection, project.id) - prepared_files(connection)
    backend.store.delete(*prepared)
    folder = f"projects/{project.uid}"
    # On Windows a file stays while it is mapped, so the caches go first; and again after the files,
    # since a call that was under way may have filled one.
    _forget(backend, [folder, *prepared])
    for table in (images, label_events):
        some = select(table.c.id).where(table.c.project_id == project.id).limit(_ROWS_AT_ONCE)
        while True:
            if backend.stopping.is_set():
                return False
            with backend.db.write() as connection:
                if not connection.execute(delete(table).where(table.c.id.in_(some))).rowcount:
                    break
    with backend.db.write() as connection:
        for table in reversed(metadata.sorted_tables):
            if "project_id" in table.c:
                connection.execute(delete(table).where(table.c.project_id == project.id))
        blank = {column.name: None for column in projects.c if column.nullable}
        records.change(connection, project.id, **blank, config={})
    emptied = backend.store.delete_folder(folder)
    _forget(backend, [folder, *prepared])
    return backend.db.scrub() and emptied


def _prepared_for(connection: Connection, project_id: int) -> set[str]:
    found = connection.execute(select(*records.SPACE_COLUMNS).where(spaces.c.project_id == project_id))
    return {key for row in found for key in Space.of(row).prepared.keys.values()}


def _forget(backend: Backend, keys: list[str]) -> None:
    processes: list[Erasure] = [Caches(backend.store), *map(ErasureClient, backend.replicas)]
    for process in processes:
        process.forget(Erased(keys=keys))
