"""Adding the projects of a backup to a deployment: all of them, or none."""

import logging
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, Table, delete, insert, select, true, tuple_
from sqlalchemy.exc import IntegrityError

from whichnext.services.coordinator import pairing
from whichnext.services.coordinator.backup import layout, references
from whichnext.services.coordinator.backup.layout import Report
from whichnext.services.coordinator.backup.references import Row
from whichnext.services.coordinator.backup.renumbering import Renumbering
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.projects import check_name
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.db import transfer
from whichnext.services.coordinator.db.database import Database
from whichnext.services.coordinator.db.schema import images, jobs, projects, secrets, shards
from whichnext.services.coordinator.detection import detectors
from whichnext.services.coordinator.labelling import rules
from whichnext.shared.errors import Conflict, Invalid, NotFound, WhichnextError, listing
from whichnext.shared.s3 import side_by_side
from whichnext.shared.store import Store

log = logging.getLogger(__name__)

_UNDER_WAY = "restores"  # in the store: an empty file for each project folder that is being filled


@dataclass(frozen=True)
class Backup:
    folder: Path
    rows: Connection
    chosen: ColumnElement[bool]
    projects: dict[str, Project]  # by the name that each is to get
    whole: bool


@contextmanager
def opened(folder: Path, project: str | None, name: str | None, report: Report) -> Iterator[Backup]:
    """Checked to the last byte. With `project`, only that one; with `name`, under that name."""
    if name is not None:
        check_name(name)
    manifest = layout.verified(folder, report)
    chosen = true() if project is None else projects.c.name == project
    with _upgraded(folder / layout.DATABASE) as rows:
        found = [records.reload(rows, one) for one in rows.scalars(select(projects.c.id).where(chosen)).all()]
        if project is not None and not found:
            raise NotFound(f"The backup has no project {project!r}. It has: {listing(manifest.projects)}.")
        if name is not None and len(found) != 1:
            raise Invalid(f"--as names one project. Choose it with --project, from: {listing(manifest.projects)}.")
        whole = manifest.whole and project is None and name is None
        yield Backup(folder, rows, chosen, {name or one.name: one for one in found}, whole)


def restore(backup: Backup, db: Database, store: Store, report: Report) -> bool:
    """True if a whole deployment went into an empty one, so that its ids, tokens and signed links hold too."""
    new = Renumbering(backup.rows, backup.chosen)
    with db.exclusive("restore"):
        _check_store(db, store)
        _clear_up(db, store)
        with db.write() as connection:
            if taken := connection.scalars(select(projects.c.name).where(projects.c.name.in_(backup.projects))).all():
                raise Conflict(
                    f"There is already a project {listing([*map(repr, taken)])}. Nothing was restored. "
                    "Delete it first, or restore it beside that with --project NAME --as NEW_NAME."
                )
            as_they_are = backup.whole and not connection.execute(select(projects.c.id)).first()
            new.reserve(connection, as_they_are=as_they_are)
        try:
            for uid in new.uids.values():
                store.put(f"{_UNDER_WAY}/{uid}", b"")
            _put_files(backup, store, new, report)
            with transfer.long_write(db) as connection:
                _put_rows(backup, connection, new, as_they_are, report)
                # Last, since the janitor removes these when no row names them.
                for key in references.derived_files(backup.rows, backup.chosen):
                    if new.key(key) == key and not store.renew(key):
                        _put_file(backup, store, new, key)
                for name, project in backup.projects.items():
                    records.change(connection, new.change(projects.name, project.id), name=name)
        except IntegrityError as error:
            raise Conflict("A project of that name was created meanwhile. Nothing was restored. Use --as.") from error
        finally:
            try:
                _clear_up(db, store)
            except WhichnextError as error:
                log.warning("The next restore will clear up after this one. %s", error)
    return as_they_are


@contextmanager
def _upgraded(file: Path) -> Iterator[Connection]:
    """The tables of an older version are brought up to date in a copy."""
    with ExitStack() as stack:

        def connect(path: Path) -> Connection:
            engine = stack.enter_context(transfer.reader(transfer.sqlite_url(path), frozen=True))
            return stack.enter_context(engine.connect())

        if not transfer.is_current(rows := connect(file)):
            copy = shutil.copyfile(file, Path(stack.enter_context(tempfile.TemporaryDirectory()), file.name))
            Database(transfer.sqlite_url(copy)).close()
            rows = connect(copy)
        yield rows


def _check_store(db: Database, store: Store) -> None:
    """Or the files would go where no server looks for them."""
    in_use = select(shards.c.key).where(references.owned(shards, projects.c.name.is_not(None)))
    with db.read() as connection:
        key = connection.scalar(in_use.limit(1))
    if key and not store.has(key):
        raise Invalid(f"This database's files are not in {store.place}. Give the WHICHNEXT_STORE_URL of its servers.")


def _clear_up(db: Database, store: Store) -> None:
    """Removes the files of restores that did not commit, even of one that was killed."""
    for mark in list(store.older_than(_UNDER_WAY, 0)):
        uid = mark.rpartition("/")[2]
        with db.read() as connection:
            committed = connection.execute(select(projects.c.id).where(projects.c.uid == uid)).first()
        if committed or store.delete_folder(f"projects/{uid}"):
            store.delete(mark)


def _put_files(backup: Backup, store: Store, new: Renumbering, report: Report) -> None:
    folders = tuple(f"{layout.FILES}/projects/{uid}/" for uid in new.uids)
    for page in layout.listed(backup.folder):
        keys = [name.removeprefix(f"{layout.FILES}/") for _, name in page if name.startswith(folders)]
        side_by_side(lambda key: _put_file(backup, store, new, key), keys)
        report("Copying files", len(keys))


def _put_file(backup: Backup, store: Store, new: Renumbering, key: str) -> None:
    saved = Store(backup.folder / layout.FILES)
    if "/models/" in key:  # the one kind of file that names others
        arrays, notes = saved.get_arrays(key)
        moved = {name: new.key(notes[name]) for name in ("geometry", "names") if notes[name]}
        store.put_arrays(new.key(key), arrays, notes | moved)
    else:
        store.put_chunks(new.key(key), saved.stream(key)[1])


def _put_rows(backup: Backup, target: Connection, new: Renumbering, as_they_are: bool, report: Report) -> None:
    marks = {
        one.id: rules.mark(one.config, new.change("spaces", one.space.id)) - rules.mark(one.config, one.space.id)
        for one in backup.projects.values()
    }

    def moved(table: Table, row: Row) -> Row:
        if table is projects:  # it is named last, as whoever creates a project of that name waits from then on
            row |= {"uid": new.uids[row["uid"]], "name": None}
        if table is images and row["ruled"] is not None:
            row["ruled"] += marks[row["project_id"]]
        if table is jobs and row["kind"] == detectors.KIND and row["spec"]:  # its files so far are not in the backup
            row["spec"]["finished"] = {}
        if references.HOLD in row:
            row[references.HOLD] = None
        return row

    for table in references.tables():
        if table.name not in references.DEPLOYMENT:
            for page in references.rows(backup.rows, table, references.owned(table, backup.chosen)):
                target.execute(
                    insert(table), references.rewrite(table, [moved(table, row) for row in page], new.change)
                )
                report("Copying rows", len(page))
        elif as_they_are:
            travels = secrets.c.name != pairing.NAME if table is secrets else true()  # the target has its own store
            for page in references.rows(backup.rows, table, travels):
                keys = [tuple(row[column.name] for column in table.primary_key) for row in page]
                target.execute(delete(table).where(tuple_(*table.primary_key).in_(keys)))
                target.execute(insert(table), page)
