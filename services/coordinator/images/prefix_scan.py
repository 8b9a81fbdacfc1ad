"""Finding the images below an S3 prefix, by the rules that hold for a folder."""

import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from whichnext.services.coordinator.access.roots import Roots
from whichnext.services.coordinator.exchange.folders_file import CLASSES, MANIFEST
from whichnext.services.coordinator.images import places
from whichnext.shared import decoding, folders
from whichnext.shared.errors import BadImage
from whichnext.shared.folders import Scan
from whichnext.shared.s3 import S3Object, S3Path, side_by_side


def scan(prefix: S3Path, roots: Roots, imported: Callable[[list[str]], Collection[str]]) -> Scan[S3Object]:
    """An object without a suffix is judged by its first bytes, unless it is among those `imported` before."""
    found, bare = Scan[S3Object](), dict[str, S3Object]()
    for one in prefix.walk():
        name = one.path.below(prefix)
        suffix = PurePosixPath(name).suffix.lower()
        if roots.is_private(one.path) or not (one.size or suffix in decoding.SUFFIXES):  # such as a folder's marker
            continue
        if any(map(folders.is_hidden_name, name.split("/"))) or (suffix and suffix not in decoding.SUFFIXES):
            found.passed_over += 1
        else:
            (found.files if suffix else bare)[name] = one
    known = imported(list(bare))

    def is_image(name: str) -> bool:
        with suppress(BadImage):
            return name in known or decoding.is_image(places.read_start(bare[name].path, 16))
        return True  # so that the import says why it cannot be read

    wanted = dict(zip(bare, side_by_side(is_image, list(bare)), strict=True))
    found.files |= {name: one for name, one in bare.items() if wanted[name]}
    found.passed_over += sum(not is_wanted for is_wanted in wanted.values())
    return found


@contextmanager
def manifest(prefix: S3Path) -> Iterator[Path]:
    """A folder with copies of the files that describe an export, if one was unpacked here."""
    with tempfile.TemporaryDirectory() as folder:
        for name in (MANIFEST, CLASSES):
            with suppress(FileNotFoundError), Path(folder, name).open("wb") as file:
                file.writelines((prefix / name).open()[1])
        yield Path(folder)
