"""Class folders, as a zip: the layout that training libraries read."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from PIL import Image

from whichnext.services.coordinator.catalog.classes import Finder
from whichnext.services.coordinator.exchange import archives, csv_file, rationing
from whichnext.services.coordinator.exchange.archives import Member, Names
from whichnext.services.coordinator.exchange.rows import Snapshot
from whichnext.services.coordinator.exchange.sheet import Notes, Sheet
from whichnext.shared import decoding, spreadsheet, zips
from whichnext.shared.errors import BadImage, Invalid

# What folders cannot say: ids, exact class names, sources and unknown tags; and the order of the classes.
MANIFEST, CLASSES, MISSING = "labels.csv", "classes.txt", "missing.txt"

_OUR_HEADER = re.compile(r"id,label,source,annotator,labeled_at,(\w+,)*files\b")
_SPLITS = ("train", "training", "val", "valid", "validation", "test", "testing")
_UNLABELLED = ("unlabeled", "unlabelled", "test", "testing")


def write(snapshot: Snapshot) -> Iterator[bytes]:
    return archives.zipped(_members(snapshot))


def _members(snapshot: Snapshot) -> Iterator[Member]:
    """A picture lies in the folder of each of its tags, or at the top if it has none."""
    top = Names(MANIFEST, CLASSES, MISSING)
    folders = {name: (f"{top.new(name)}/", Names()) for name in snapshot.classes}
    yield CLASSES, (f"{name}\n" for name in snapshot.classes)
    with archives.scratch() as manifest, archives.scratch() as missing:
        manifest.write(spreadsheet.lines([[*csv_file.header(snapshot), "files"]]))
        for row in snapshot.rows():
            paths = []
            try:
                data = row.picture.read()
            except BadImage as error:
                missing.write(f"{row.id}: {error}\n")
            else:
                places = [folders[name] for name in row.labels] or [("", top)]
                paths = [folder + names.new(*_stem_and_suffix(row.id, data)) for folder, names in places]
                yield from ((path, data) for path in paths)
            manifest.write(spreadsheet.lines([[*csv_file.cells(snapshot, row), "|".join(paths)]]))
        for name, text in ((MANIFEST, manifest), (MISSING, missing)):
            if text.tell():
                text.seek(0)
                yield name, text


def _stem_and_suffix(image_id: str, data: bytes) -> tuple[str, str]:
    """Loaders go by the suffix, which an id need not have."""
    name = PurePosixPath(image_id.replace("\\", "/"))
    if name.suffix.lower() in decoding.SUFFIXES:
        return name.stem, name.suffix
    Image.init()
    kinds = (kind for kind in decoding.FORMATS if (accept := Image.OPEN[kind][1]) and accept(data[:16]) is True)
    kind = next(kinds, "bin").lower()
    return name.name, {"jpeg": ".jpg", "jpeg2000": ".jp2"}.get(kind, f".{kind}")


def class_of(path: str, find: Finder) -> str | None:
    """The first folder that names a class; failing that the first of all, below any such as `train`."""
    folders = path.split("/")[:-1]
    folders = [folder for folder in folders[:-1] if folder.lower() not in _SPLITS] + folders[-1:]
    if known := next(filter(None, map(find, folders)), None):
        return known
    return folders[0] if folders and folders[0].lower() not in _UNLABELLED else None


def read(file: IO[bytes], sheet: Sheet) -> None:
    archive = zips.opened(file)
    if manifest := archives.find(archive, MANIFEST):
        if classes := archives.find(archive, CLASSES):
            sheet.classes = [(name,) for name in declared(classes)]
        csv_file.read(manifest, sheet)
        return
    paths = [PurePosixPath(name) for name in archive.namelist()]
    pictures = [p for p in paths if p.suffix.lower() in decoding.SUFFIXES and not p.name.startswith(".")]
    if not pictures:
        raise Invalid("The zip holds neither CVAT's annotations.xml nor class folders. Save a spreadsheet as CSV.")
    tops = {path.parts[0] for path in pictures}
    sheet.rows_add_up = True
    packed = len(tops) == 1 and not sheet.find(*tops) and any(len(path.parts) > 2 for path in pictures)
    for path in sorted("/".join(picture.parts[packed:]) for picture in pictures):
        if name := class_of(path, sheet.find):
            sheet.add(path, [path], [(name,)])


def declared(file: IO[bytes]) -> list[str]:
    lines = rationing.Rationed(io.TextIOWrapper(file, "utf-8-sig"), "list of classes").lines()
    return list(dict.fromkeys(filter(None, map(str.strip, lines))))


def unpacked(folder: Path) -> dict[str, tuple[list[str], Notes]]:
    """By path, the labels in the manifest of an export that was unpacked here. Empty for any other folder."""
    path = folder / MANIFEST
    if path.is_symlink() or not path.is_file():
        return {}
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        if not _OUR_HEADER.match(file.readline(200)):
            return {}
        file.seek(0)
        found: dict[str, tuple[list[str], Notes]] = {}
        for cells in csv.DictReader(file, restval=""):
            row = {title: spreadsheet.from_text(cell) for title, cell in cells.items() if title}
            labels = spreadsheet.cell_tags(row["label"]) if "unknown" in row else [row["label"]]
            notes = Notes.model_validate(row | {"unknown": spreadsheet.cell_tags(row.get("unknown", ""))})
            found |= dict.fromkeys(row["files"].split("|"), (labels, notes))
        return found
