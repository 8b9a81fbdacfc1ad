"""JSON Lines: one object for each image."""

from collections.abc import Iterator
from typing import IO, Any

from pydantic import RootModel

from whichnext.services.coordinator.exchange import json_text
from whichnext.services.coordinator.exchange.rows import Snapshot
from whichnext.services.coordinator.exchange.sheet import Notes, Sheet

_Object = RootModel[dict[str, Any]]


class _Line(Notes):
    id: str
    label: str | list[str] | None


def write(snapshot: Snapshot) -> Iterator[str]:
    for row in snapshot.rows():
        answer = {"labels": row.labels, "unknown": row.unknown} if snapshot.tagged else {"label": row.labels[0]}
        line = {"id": row.id, **answer, "source": row.source, "annotator": row.annotator, "labeled_at": row.labeled_at}
        yield json_text.dumps({**line, "bound": row.bound} if row.bound else line).translate(_LINE_BREAKS) + "\n"


# JSON allows them as they are, but `str.splitlines` and its like would end the line there.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def read(file: IO[bytes], sheet: Sheet) -> None:
    """A line whose label is null or empty is passed over."""
    sheet.rows_add_up = True
    for number, text in enumerate(json_text.rewound(file), 1):
        place = f"line {number}"
        if not text.strip() or (found := sheet.parsed(place, _Object, text)) is None:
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
