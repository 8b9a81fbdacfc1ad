"""The work of `whichnext backup` and `whichnext restore`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

from sqlalchemy.exc import DBAPIError

from whichnext.cli import terminal
from whichnext.services.coordinator.backup import restoring, saving
from whichnext.services.coordinator.backup.layout import Report
from whichnext.services.coordinator.db.database import Database
from whichnext.services.coordinator.db.driver import InUse
from whichnext.shared.errors import Conflict, NotFound, Unavailable, listing
from whichnext.shared.settings import Settings
from whichnext.shared.store import Store


def backup(settings: Settings, folder: Path, project: str | None) -> None:
    if not (settings.database_url or (settings.data / "whichnext.db").is_file()):
        raise NotFound(f"{settings.data} holds no database. Give the --data that `whichnext serve` used.")
    with _working() as report:
        saved = saving.save(settings.database(), Store.of(settings), folder, project, report)
    print(f"Saved {listing(saved.projects) or 'no project'} with {saved.files:,} files to {folder}.")
    if saved.in_place:
        print(f"{saved.in_place:,} images were imported in place. The backup has their labels, but not their files.")


def restore(settings: Settings, folder: Path, project: str | None, name: str | None) -> None:
    with _working() as report, restoring.opened(folder, project, name, report) as saved:
        store = Store.of(settings)
        try:
            db = Database(settings.database())
        except InUse:
            raise Conflict("A server is using this SQLite database. Stop it for the restore.") from None
        with closing(db):
            as_it_was = restoring.restore(saved, db, store, report)
    print(f"Restored {listing(list(saved.projects)) or 'no project'}. The files are in {store.place}.")
    if as_it_was:
        print("The backup's tokens and image URLs hold again. Restart any coordinator that is already running.")
    else:
        print("Tokens were not restored, and the images have new URLs.")


@contextmanager
def _working() -> Iterator[Report]:
    terminal.show_log()
    with terminal.progress() as bars:
        bar = cache(lambda step: bars.add_task(step, total=None))
        try:
            yield lambda step, count: bars.advance(bar(step), count)
        except (OSError, DBAPIError) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            raise Unavailable(f"It broke off ({cause}). Check the paths, permissions and free space.") from error
