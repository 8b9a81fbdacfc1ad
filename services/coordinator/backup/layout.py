"""What a backup's folder holds, and checking that all of it is as it was written."""

import hashlib
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from whichnext.shared.errors import Invalid
from whichnext.shared.s3 import side_by_side
from whichnext.shared.store import checked

MANIFEST = "manifest.json"  # written last
CHECKSUMS = "SHA256SUMS"  # of the database and the files, as `sha256sum` writes them
DATABASE = "database.sqlite"
FILES = "files"  # below it, by their keys
VERSION = 1

Report = Callable[[str, int], object]  # what is being done, and by how many rows or files it has advanced


class Heading(BaseModel):
    """What every version of the format starts with."""

    format: Literal["whichnext-backup"]
    version: int


class Manifest(Heading):
    created_at: datetime
    whole: bool  # of a whole deployment
    projects: list[str]
    in_place: int  # images whose files are referenced, and not in the backup
    files: int
    checksums: str  # the SHA-256 of that file


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def listed(folder: Path) -> Iterator[list[tuple[str, str]]]:
    """Pages of each file's checksum and its path in the folder."""
    with (folder / CHECKSUMS).open(encoding="ascii") as file:
        while lines := list(islice(file, 1000)):
            yield [(line[:64], checked(line[66:].rstrip("\n"))) for line in lines]


def verified(folder: Path, report: Report) -> Manifest:
    """Reads every byte."""

    def check(entry: tuple[str, str]) -> None:
        if not (folder / entry[1]).is_file():
            raise _damaged(folder, f"{entry[1]} is missing")
        if checksum(folder / entry[1]) != entry[0]:
            raise _damaged(folder, f"{entry[1]} has changed")

    if not (folder / MANIFEST).is_file():
        raise Invalid(f"{folder} has no {MANIFEST}, so it is no backup or one that broke off. Name a finished one.")
    text = (folder / MANIFEST).read_bytes()
    try:
        if Heading.model_validate_json(text).version != VERSION:
            raise Invalid(f"{folder} was written by a newer whichnext. Upgrade this one.")
        manifest = Manifest.model_validate_json(text)
    except ValidationError as error:
        raise _damaged(folder, f"{MANIFEST} cannot be read") from error
    check((manifest.checksums, CHECKSUMS))
    for page in listed(folder):
        side_by_side(check, page)
        report("Checking", len(page))
    return manifest


def _damaged(folder: Path, fault: str) -> Invalid:
    return Invalid(f"The backup {folder} is damaged: {fault}. Nothing was restored. Copy it again, or use another.")
