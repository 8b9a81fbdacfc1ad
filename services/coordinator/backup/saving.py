"""Writing a backup, while the deployment goes on serving."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, Engine, func, insert, select, true

from whichnext.services.coordinator.backup import layout, references
from whichnext.services.coordinator.backup.layout import Manifest, Report
from whichnext.services.coordinator.db import transfer
from whichnext.services.coordinator.db.database import Database
from whichnext.services.coordinator.db.schema import images, projects
from whichnext.shared import array_files
from whichnext.shared.errors import Conflict, NotFound, Unavailable, listing
from whichnext.shared.files import whole_file
from whichnext.shared.s3 import side_by_side
from whichnext.shared.store import REPAIRED, Absent, Store, checked

_ATTEMPTS = 20
_WORK = "unfinished"


def save(database_url: str, store: Store, folder: Path, project: str | None, report: Report) -> Manifest:
    """All rows are from one moment. If it fails, `folder` is left empty."""
    chosen = projects.c.name.is_not(None) if project is None else projects.c.name == project
    with transfer.reader(database_url) as source:
        with source.connect() as connection:
            _check(connection, chosen, project)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise Conflict(f"{folder} is not empty. Name a new folder for each backup.")
        folder.chmod(0o700)
        (work := folder / _WORK).mkdir()
        try:
            _gather(source, _Copier(store, work / layout.FILES, report), work, chosen, project, report)
            return _finish(work, folder, whole=project is None, report=report)
        except BaseException:
            for path in [*folder.iterdir()]:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            raise


class _Copier:
    def __init__(self, store: Store, folder: Path, report: Report) -> None:
        self._store, self._folder, self._report = store, folder, report

    def copy(self, keys: Sequence[str]) -> set[str]:
        """Those that it does not have yet. Gives the keys that the store lacks."""
        new = [key for key in keys if not (self._folder / checked(key)).exists()]
        absent = {key for key, copied in zip(new, side_by_side(self._one, new), strict=True) if not copied}
        self._report("Copying files", len(new))
        return absent

    def _one(self, key: str) -> bool:
        try:
            with whole_file(self._folder / key, mode=0o600) as file:
                file.writelines(self._store.stream(key)[1])
        except Absent:
            return False
        return True


def _check(connection: Connection, chosen: ColumnElement[bool], project: str | None) -> None:
    if not transfer.is_current(connection):
        raise Conflict("This database is empty or of another version. Back it up with the whichnext that serves it.")
    if project is not None and not connection.execute(select(projects.c.id).where(chosen)).first():
        raise NotFound(f"There is no project {project!r}. Check --project and --data.")


def _named(read: Callable[[], AbstractContextManager[Connection]], chosen: ColumnElement[bool]) -> Iterator[list[str]]:
    """Pages of keys. First those that the janitor may soon remove."""
    with read() as connection:
        keys = references.derived_files(connection, chosen)
    after: int | None = 0
    while after is not None:
        yield keys
        with read() as connection:
            keys, after = references.uploads(connection, chosen, after)


def _gather(
    source: Engine, copier: _Copier, work: Path, chosen: ColumnElement[bool], project: str | None, report: Report
) -> None:
    """Files never change, so most are copied before the snapshot. If one of its files has gone, a newer is taken."""
    for keys in _named(source.connect, chosen):
        copier.copy(keys)
    absent: set[str] = set()
    for _ in range(_ATTEMPTS):
        with source.connect() as snapshot:
            _check(snapshot, chosen, project)
            pages = _named(lambda: nullcontext(snapshot), chosen)
            before, absent = absent, next(filter(None, map(copier.copy, pages)), set())
            if not absent:
                return _copy_rows(snapshot, work / layout.DATABASE, chosen, project is None, report)
        if lost := sorted(absent & before):
            raise Unavailable(
                f"The store lacks {listing(lost, most=3)}. Give the WHICHNEXT_STORE_URL or --data that the server has."
            )
    raise Unavailable("Files were deleted faster than they could be copied. Try again.")


def _copy_rows(snapshot: Connection, file: Path, chosen: ColumnElement[bool], whole: bool, report: Report) -> None:
    with closing(Database(transfer.sqlite_url(file))) as copy:
        for table in references.tables():
            if table.name not in references.DEPLOYMENT:
                which = references.owned(table, chosen)
            elif not whole:
                continue
            elif "project_id" in table.c:
                which = table.c.project_id.is_(None) | references.owned(table, chosen)
            else:
                which = true()
            with copy.write() as connection:
                # Building an index from all its rows is much quicker than adding each at a random place.
                for index in table.indexes:
                    index.drop(connection)
                for page in references.rows(snapshot, table, which):
                    connection.execute(insert(table), page)
                    report("Copying rows", len(page))
                for index in table.indexes:
                    index.create(connection)


def _finish(work: Path, folder: Path, *, whole: bool, report: Report) -> Manifest:
    """Of the copied files, only those that the rows name are kept."""

    def keep(key: str) -> bytes:
        name = f"{layout.FILES}/{key}"
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        checksum = layout.checksum((work / name).rename(folder / name))
        if "/images/" in key and not key.endswith(checksum):
            raise Unavailable(
                f"The stored file {key} is damaged. Restore it from an older backup, or delete its image."
            )
        if any(f"/{kind}/" in key for kind in REPAIRED) and not array_files.is_whole(
            (folder / name).stat().st_size, partial(Store(folder / layout.FILES).get, key)
        ):
            raise Unavailable(
                f"The stored file {key} is damaged. Try again once the server has run for two minutes to replace it."
            )
        return f"{checksum}  {name}\n".encode()

    database, count = (work / layout.DATABASE).rename(folder / layout.DATABASE), 0
    database.chmod(0o600)
    with transfer.reader(transfer.sqlite_url(database), frozen=True) as saved:
        with whole_file(folder / layout.CHECKSUMS, mode=0o600) as sums:
            sums.write(f"{layout.checksum(database)}  {layout.DATABASE}\n".encode())
            for keys in _named(saved.connect, true()):
                lines = side_by_side(keep, [key for key in keys if not (folder / layout.FILES / key).exists()])
                sums.writelines(lines)
                count += len(lines)
                report("Checking", len(lines))
        with saved.connect() as connection:
            names = connection.scalars(select(projects.c.name).order_by("name")).all()
            in_place = connection.execute(select(func.count(images.c.path))).scalar_one()
    shutil.rmtree(work)
    manifest = Manifest(
        format="whichnext-backup",
        version=layout.VERSION,
        created_at=datetime.now(UTC),
        whole=whole,
        projects=list(names),
        in_place=in_place,
        files=count,
        checksums=layout.checksum(folder / layout.CHECKSUMS),
    )
    with whole_file(folder / layout.MANIFEST, mode=0o600) as file:
        file.write(manifest.model_dump_json(indent=2).encode())
    return manifest
