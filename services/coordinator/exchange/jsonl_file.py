"""JSON Lines: one object for each image."""

import io
from collections.abc import Iterator
from typing import IO, Any

from pydantic import RootModel

from whichnext.services.coordinator.exchange import json_text, rationing
from whichnext.services.coordinator.exchange.rows import Snapshot
from whichnext.services.coordinator.exchange.sheet import Notes, Sheet
from whichnext.shared.api.base import Many

_Object = RootModel[dict[str, Any]]

# JSON allows them as they are, but `str.splitlines` and its like would end the line there.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


class _Line(Notes):
    id: str
    label: str | Many[str] | None


def write(snapshot: Snapshot) -> Iterator[str]:
    for row in snapshot.rows():
        answer = {"labels": row.labels, "unknown": row.unknown} if snapshot.tagged else {"label": row.labels[0]}
        line = {"id": row.id, **answer, "source": row.source, "annotator": row.annotator, "labeled_at": row.labeled_at}
        yield json_text.dumps({**line, "bound": row.bound} if row.bound else line).translate(_LINE_BREAKS) + "\n"


def read(file: IO[bytes], sheet: Sheet) -> None:
    """Or the same objects as one array. One whose label is null or empty is passed over."""
    sheet.rows_add_up = True
    for place, given in _records(file):
        if (found := sheet.parsed(place, _Object, given)) is None:
            continue
        record = found.root
        label = sheet.options.label_column or ("labels" if "labels" in record else "label")
        keys = {"id": sheet.options.id_column or "id", "label": label}
        if absent := [key for key in keys.values() if key not in record]:
            sheet.fail(
                place, f"it has no `{absent[0]}`. Add that, or name your keys in `id_column` and `label_column`."
            )
        elif line := sheet.parsed(place, _Line, record | {name: record[key] for name, key in keys.items()}):
            if isinstance(line.label, list):
                sheet.add_names(place, [line.id], line.label, line)
            elif line.label:
                sheet.add_names(place, [line.id], [line.label], line)


def _records(file: IO[bytes]) -> Iterator[tuple[str, Any]]:
    if json_text.rewound(file).read(4096).lstrip().startswith(b"["):
        return ((f"item {number}", item) for number, item in enumerate(json_text.items(file), 1))
    lines = enumerate(rationing.lines(io.TextIOWrapper(json_text.rewound(file), "utf-8")), 1)
    return ((f"line {number}", text.encode()) for number, text in lines if text.strip())
