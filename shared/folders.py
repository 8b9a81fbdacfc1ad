"""Finding and reading the image files below a folder."""

import os
import stat
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from whichnext.shared import decoding
from whichnext.shared.errors import BadImage, Invalid, WhichnextError

_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")
_HIDDEN_ON_WINDOWS = stat.FILE_ATTRIBUTE_HIDDEN

F = TypeVar("F")


@dataclass
class Scan(Generic[F]):
    files: dict[str, F] = field(default_factory=dict)  # by id: the path below the folder, with `/`
    errors: dict[str, str] = field(default_factory=dict)
    passed_over: int = 0


def scan(
    folder: Path,
    resolve: Callable[[Path], Path] = lambda path: Path(os.path.realpath(path)),
    private: Callable[[Path], bool] = lambda _: False,
) -> Scan[Path]:
    """Sorted by id. Links are followed through `resolve`, which may refuse them, and never in a circle."""
    if not folder.is_dir():
        raise Invalid(f"{folder} is not a folder. Check the path.")
    found = Scan[Path]()
    root = resolve(folder)
    pending, seen = [("", root)], {root}
    while pending:
        prefix, here = pending.pop()
        try:
            entries = sorted(os.scandir(here), key=lambda entry: entry.name)
        except OSError as error:
            found.errors[prefix or "."] = f"The folder cannot be read ({error.strerror})."
            continue
        for entry in entries:
            try:
                path = Path(entry.path)
                is_folder = entry.is_dir()
                if is_hidden(entry) or not (is_folder or path.suffix.lower() in decoding.SUFFIXES or not path.suffix):
                    found.passed_over += 1
                    continue
                real = resolve(path) if entry.is_symlink() or (is_folder and not private(path)) else path
                if not is_folder and (path.suffix or _starts_as_image(real)):
                    found.files[prefix + entry.name] = real
                elif is_folder and not private(real) and not (entry.is_symlink() and _walked(real, root, seen)):
                    seen.add(real)
                    pending.append((f"{prefix}{entry.name}/", real))
                else:
                    found.passed_over += 1
            except (WhichnextError, OSError) as error:
                found.errors[prefix + entry.name] = str(error)
    found.files = dict(sorted(found.files.items()))
    return found


def read_image_file(path: Path) -> bytes:
    try:
        state = path.stat()
        if not stat.S_ISREG(state.st_mode):
            raise BadImage("This is not a file. Name an image file.")
        decoding.check_size(state.st_size)
        return path.read_bytes()
    except OSError as error:
        raise BadImage(f"The file cannot be read ({error.strerror}). Check its path and permissions.") from error


def _walked(target: Path, root: Path, seen: set[Path]) -> bool:
    return target in seen or target.is_relative_to(root) or root.is_relative_to(target)


def is_hidden(entry: os.DirEntry[str]) -> bool:
    attributes = getattr(entry.stat(follow_symlinks=False), "st_file_attributes", 0) if os.name == "nt" else 0
    return is_hidden_name(entry.name) or bool(attributes & _HIDDEN_ON_WINDOWS)


def is_hidden_name(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def _starts_as_image(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return decoding.is_image(file.read(16))
