"""CSV: as we write it, and as spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import IO

from whichnext.services.coordinator.exchange import label_studio_file, rationing
from whichnext.services.coordinator.exchange.rows import Row, Snapshot
from whichnext.services.coordinator.exchange.sheet import Sheet, only_one
from whichnext.services.coordinator.labelling.labels import Readings
from whichnext.shared import label_studio, spreadsheet
from whichnext.shared.api.exchange import LabelImportOptions
from whichnext.shared.errors import Invalid

_HEADER_WITHIN = 20  # rows; a title may stand above it
_BETWEEN_WORDS = re.compile(r"[\s_-]+")
_LABEL_STUDIO = "annotationid"  # a title that only its export has
_FILE_TITLES = ("file", "filename", "filepath", "path", "image", "imageid", "imagename", "imagepath")
_LABEL_TITLES = ("labels", "class", "classes", "classname", "category", "tag", "tags", "choice")


def header(snapshot: Snapshot) -> list[str]:
    return [
        "id",
        "label",
        "source",
        "annotator",
        "labeled_at",
        *["unknown"] * snapshot.tagged,
        *["bound"] * snapshot.audited,
    ]


def cells(snapshot: Snapshot, row: Row) -> list[str]:
    label = spreadsheet.tags_cell(row.labels) if snapshot.tagged else row.labels[0]
    unknown = [spreadsheet.tags_cell(row.unknown) if row.unknown else ""] * snapshot.tagged
    return [row.id, label, row.source, row.annotator, row.labeled_at, *unknown, *[row.bound] * snapshot.audited]


def write(snapshot: Snapshot) -> Iterator[str]:
    yield spreadsheet.lines([header(snapshot)])
    rows = snapshot.rows()
    while page := [cells(snapshot, row) for row in islice(rows, 1000)]:
        yield spreadsheet.lines(page)


@dataclass(frozen=True)
class _Columns:
    titles: list[str]
    ids: list[int]
    label: int


def read(file: IO[bytes], sheet: Sheet) -> None:
    """A row with an empty label is passed over."""
    sheet.rows_add_up = True
    text = io.TextIOWrapper(file, "utf-8-sig")
    columns, delimiter, above = _find_header(text, sheet.options)
    titles = columns.titles
    notes: dict[str, int] = {name: titles.index(name) for name in ("source", "annotator", "unknown") if name in titles}
    text.seek(0)
    # An unclosed quote would swallow every later row, and only the strict reader says so.
    rows = rationing.Rationed(text, "row")
    reader, line = spreadsheet.reader(islice(rows.lines(), above, None), delimiter, strict=True), above + 1
    try:
        for row in rows.each(reader):
            place, line = f"line {line}", above + reader.line_num + 1
            if any(map(str.strip, row[len(titles) :])):
                sheet.fail(place, "there are more cells than columns. Quote a cell that holds the separator.")
            elif len(row) <= columns.label:
                if any(map(str.strip, row)):
                    sheet.fail(place, "the row ends before the column of labels. Complete or remove it.")
            elif _answers(columns, row, sheet.tagged) and not _repeats(columns, row):
                _add(sheet, place, columns, notes, row + [""] * (len(titles) - len(row)))
    except csv.Error as error:
        sheet.fail(f"line {line}", f"{error}, so the rest cannot be read. Check its quotes.")


def _add(sheet: Sheet, place: str, columns: _Columns, notes: dict[str, int], row: list[str]) -> None:
    said = {name: spreadsheet.from_text(row[column].strip()) for name, column in notes.items()}
    ids = [reading for column in columns.ids if row[column].strip() for reading in _readings(row[column])]
    unknown = _tags(sheet, said["unknown"]) if sheet.tagged and said.get("unknown") else []
    if _LABEL_STUDIO in columns.titles:  # every row is an annotation, whatever the task's data says
        said = {"annotator": label_studio_file.annotator(said.get("annotator"))}
    cell = row[columns.label]
    labels = _tags(sheet, cell) if sheet.tagged else [_readings(cell)]
    if ids:
        sheet.add(place, ids, labels, source=said.get("source"), annotator=said.get("annotator"), unknown=unknown)
    else:
        sheet.fail(place, "the row has a label but names no image. Complete or remove it.")


def _readings(cell: str) -> Readings:
    if "'" not in cell and cell == cell.strip():
        return (cell,)
    return spreadsheet.from_text(cell), cell, spreadsheet.from_text(cell.strip())


def _tags(sheet: Sheet, cell: str) -> list[Readings]:
    """Where the cell can be split in several ways, the first that gives known tags counts."""
    text = spreadsheet.from_text(cell.strip())
    usual = label_studio_file.choices_in_cell(text) or spreadsheet.cell_tags(text)
    tags = next((way for way in (usual, [text], text.split()) if all(map(sheet.find, way))), usual)
    return [(tag,) for tag in tags]


@lru_cache(1024)  # `_repeats` asks about the label of every row
def _title(cell: str) -> str:
    return _BETWEEN_WORDS.sub("", cell.strip().strip('"').lower())


def _answers(columns: _Columns, row: list[str], tagged: bool) -> bool:
    """Label Studio writes an answer of no tags as an annotation with an empty cell."""
    return bool(
        row[columns.label].strip() or (tagged and dict(zip(columns.titles, row, strict=False)).get(_LABEL_STUDIO))
    )


def _repeats(columns: _Columns, row: list[str]) -> bool:
    """As where two files were joined."""
    return all(_title(row[at]) == columns.titles[at] for at in (columns.label, *columns.ids) if at < len(row))


def _find_header(text: IO[str], options: LabelImportOptions) -> tuple[_Columns, str, int]:
    """The columns, the delimiter, and how many lines come before the first row."""
    start = list(islice(rationing.Rationed(text, "row").lines(), _HEADER_WITHIN))
    for number, line in enumerate(start, 1):
        for delimiter in spreadsheet.DELIMITERS:
            row = next(spreadsheet.reader([line[: csv.field_size_limit()]], delimiter))
            if columns := _columns([*map(_title, row)], options):
                return columns, delimiter, number
    raise Invalid(
        f"Read as CSV, the file has no header row with the columns `{options.id_column or 'id'}` and "
        f"`{options.label_column or 'label'}`. Add that row, or name your own in `id_column` and `label_column`."
    )


def _columns(titles: list[str], options: LabelImportOptions) -> _Columns | None:
    def among(*names: str) -> list[str]:
        return [title for title in dict.fromkeys(map(_title, names)) if title in titles]

    labels = among(options.label_column) if options.label_column else among("label") or among(*_LABEL_TITLES)
    ids = among(options.id_column or label_studio.ID_KEY)
    files = [] if ids or options.id_column else among(*_FILE_TITLES)
    if not (ids or options.id_column or _LABEL_STUDIO in titles):  # Label Studio's `id` numbers its tasks
        ids = among("id")
    if not (labels and (ids or files)):
        return None
    # Beside a column of files, `id` may be a row number, so only the files are matched loosely.
    if len(files) == 1 or not ids:
        ids.append(only_one(files, "file names", "id_column") or "")
    label = only_one(labels, "labels", "label_column") or ""
    if twice := [title for title in (*ids, label) if titles.count(title) > 1]:
        raise Invalid(f"The header names `{twice[0]}` twice. Keep one such column.")
    return _Columns(titles, [*map(titles.index, ids)], titles.index(label))
