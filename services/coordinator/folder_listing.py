"""The allowed folders, a level at a time."""

import os
from contextlib import suppress
from itertools import islice
from pathlib import Path

from whichnext.services.coordinator.roots import Roots
from whichnext.shared import decoding, folders
from whichnext.shared.api.base import printable
from whichnext.shared.api.overview import Folder, FolderList
from whichnext.shared.errors import Invalid, WhichnextError

_ENTRIES = 20_000


def inside(roots: Roots, source: str | None) -> FolderList:
    if source is None:
        allowed = [Folder(name=str(root), path=str(root)) for root in roots.allowed if _offered(roots, root)]
        return FolderList(path=None, parent=None, folders=allowed, images=0, complete=True)
    path = roots.resolve(source)
    try:
        with os.scandir(path) as found:
            entries = list(islice(found, _ENTRIES))
        shown = sorted((entry for entry in entries if not folders.is_hidden(entry)), key=lambda e: e.name.casefold())
        below = [Path(entry.path) for entry in shown if entry.is_symlink() or entry.is_dir()]
    except OSError as error:
        raise Invalid(f"{source} cannot be listed ({error.strerror}). Check the path.") from error
    return FolderList(
        path=printable(str(path)),
        parent=str(path.parent) if path.parent != path and _offered(roots, path.parent) else None,
        folders=[Folder(name=folder.name, path=str(folder)) for folder in below if _offered(roots, folder)],
        images=sum(Path(entry.name).suffix.lower() in decoding.SUFFIXES for entry in shown),
        complete=len(entries) < _ENTRIES,
    )


def _offered(roots: Roots, path: Path) -> bool:
    """Whether an import could name it."""
    with suppress(WhichnextError, OSError):
        return printable(str(path)) == str(path) and roots.resolve(path).is_dir()
    return False
