"""Every format of labels by name, and telling them apart."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO

from whichnext.services.coordinator.exchange import (
    archives,
    coco_file,
    csv_file,
    cvat_file,
    folders_file,
    json_text,
    jsonl_file,
    label_studio_file,
)
from whichnext.services.coordinator.exchange.rows import Snapshot
from whichnext.services.coordinator.exchange.sheet import Sheet
from whichnext.shared import zips
from whichnext.shared.errors import Invalid
from whichnext.shared.registry import Registry


@dataclass(frozen=True)
class Format:
    media_type: str
    file_name: str
    write: Callable[[Snapshot], Iterator[str] | Iterator[bytes]]
    read: Callable[[IO[bytes], Sheet], None]


_JSON, _ZIP = "application/json", "application/zip"

FORMATS = Registry(
    "format",
    "whichnext.export_formats",
    {
        "csv": Format("text/csv", "labels.csv", csv_file.write, csv_file.read),
        "jsonl": Format("application/x-ndjson", "labels.jsonl", jsonl_file.write, jsonl_file.read),
        "label-studio": Format(_JSON, "label-studio.json", label_studio_file.write, label_studio_file.read),
        "cvat": Format(_ZIP, "cvat.zip", cvat_file.write, cvat_file.read),
        "coco": Format(_JSON, "coco.json", coco_file.write, coco_file.read),
        "folders": Format(_ZIP, "folders.zip", folders_file.write, folders_file.read),
    },
)

_STARTS = {
    "folders": rb"PK(\x03\x04|\x05\x06)",
    "cvat": rb"\s*<(\?xml|!|annotation)",
    "label-studio": rb"\s*\[\s*[{\]]",
    "coco": rb'(?s)\s*\{(\s*"(info|licenses|annotations)"\s*:|.*"(images|categories)"\s*:\s*\[\s*\{)',
    "jsonl": rb'\s*\{\s*"|\s*$',
}


def read(file: IO[bytes], sheet: Sheet) -> None:
    try:
        form = FORMATS[sheet.options.format or _told_from(file)]
        file.seek(0)
        form.read(file, sheet)
    except UnicodeDecodeError:
        raise Invalid("The file is not text in UTF-8. Save it so; a spreadsheet calls that 'CSV UTF-8'.") from None
    except zips.DAMAGED as error:
        raise Invalid(f"The zip cannot be unpacked ({error}). Send it whole, and without a password.") from None


def _told_from(file: IO[bytes]) -> str:
    start = json_text.rewound(file).read(4096)
    name = next((name for name, pattern in _STARTS.items() if re.match(pattern, start)), "csv")
    if name == "folders" and archives.find(zips.opened(file), cvat_file.ANNOTATIONS):
        return "cvat"
    if name == "label-studio" and not label_studio_file.is_task(next(json_text.items(file), None)):
        return "jsonl"
    return name
