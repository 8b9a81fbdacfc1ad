"""The files that a caller names, read a request's worth at a time."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tqdm import tqdm

from whichnext.shared import decoding, folders, limits
from whichnext.shared.calls import in_calls
from whichnext.shared.errors import BadImage, NotFound

StrPath = str | os.PathLike[str]
Content = StrPath | bytes | BadImage  # an error stands for a file that cannot be read
Entry = tuple[str, Content]
Files = StrPath | Mapping[str, Content] | Iterable[StrPath | Entry]
Progress = Callable[[int, int], object]  # takes how many are done, and of how many


@dataclass(frozen=True)
class Streamed:
    """A file as a request's body. Each attempt reads it from its start."""

    path: Path

    def __iter__(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            yield from iter(partial(file.read, limits.MIB), b"")


def entries(files: Files) -> list[Entry]:
    """A file's id is its name, or its path below the folder that was named."""
    if isinstance(files, Mapping):
        return list(files.items())
    given = [files] if isinstance(files, str | os.PathLike) else files
    return [entry for item in given for entry in ([item] if isinstance(item, tuple) else _below(Path(item)))]


def calls(files: Sequence[Entry]) -> Iterator[list[tuple[str, bytes | BadImage]]]:
    return in_calls((name, _read(content)) for name, content in files)


@contextmanager
def reporting(title: str, progress: Progress | None) -> Iterator[Progress]:
    """The caller's function, or else a bar that shows only on a terminal."""
    if progress:
        yield progress
        return
    with tqdm(desc=title, unit=" images", disable=None, leave=False) as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield show


def _below(path: Path) -> list[Entry]:
    if not path.exists() and not path.suffix:
        raise NotFound(f"There is no file or folder {path}. Check the path.")
    if not path.is_dir():
        return [(path.name, path)]
    found = folders.scan(path)
    if not found.files and not found.errors:
        raise NotFound(f"There are no images in {path}. Check the path.")
    return [*found.files.items(), *((name, BadImage(error)) for name, error in found.errors.items())]


def _read(content: Content) -> bytes | BadImage:
    if isinstance(content, BadImage):
        return content
    try:
        if not isinstance(content, bytes):
            return folders.read_image_file(Path(content))
        decoding.check_size(len(content))
    except BadImage as error:
        return error
    return content
