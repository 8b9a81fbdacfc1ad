"""The allowed folders and prefixes, a level at a time."""

import os
from contextlib import suppress
from itertools import islice
from pathlib import Path

from whichnext.services.coordinator.access.roots import Roots
from whichnext.services.coordinator.images.places import Place
from whichnext.shared import decoding, folders
from whichnext.shared.api.base import printable
from whichnext.shared.api.overview import Folder, FolderList
from whichnext.shared.errors import Invalid, WhichnextError
from whichnext.shared.s3 import S3Path

_ENTRIES = 20_000
_PAGE = 1000


def inside(roots: Roots, source: str | None) -> FolderList:
    if source is None:
        allowed = [Folder(name=str(root), path=str(root)) for root in roots.allowed if _offered(roots, root)]
        return FolderList(path=None, parent=None, folders=allowed, images=0, complete=True)
    path = roots.locate(source)
    if isinstance(path, S3Path):
        return _inside_prefix(roots, path)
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


def _inside_prefix(roots: Roots, prefix: S3Path) -> FolderList:
    """A page at a time, skipping the rest of the folder in which a page ends."""
    names: list[str] = []
    after = None
    for _ in range(_ENTRIES // _PAGE):
        page = [one.path.below(prefix) for one in islice(prefix.walk(after), _PAGE)]
        names += page
        if len(page) < _PAGE:
            break
        after = prefix / (page[-1].partition("/")[0] + "/\U0010ffff" if "/" in page[-1] else page[-1])
    shown = {name.partition("/")[:2] for name in names if not folders.is_hidden_name(name.partition("/")[0])}
    below = [prefix / name for name in sorted((name for name, slash in shown if slash), key=str.casefold)]
    return FolderList(
        path=str(prefix),
        parent=str(prefix.parent) if prefix.key and _offered(roots, prefix.parent) else None,
        folders=[Folder(name=folder.name, path=str(folder)) for folder in below if _offered(roots, folder)],
        images=sum(Path(name).suffix.lower() in decoding.SUFFIXES for name, slash in shown if not slash),
        complete=len(page) < _PAGE,
    )


def _offered(roots: Roots, path: Place) -> bool:
    """Whether an import could name it."""
    with suppress(WhichnextError, OSError):
        return printable(str(path)) == str(path) and bool(roots.canonical(str(path)))
    return False
