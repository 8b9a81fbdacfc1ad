"""Labels from a CSV file."""

import csv
import io
from collections.abc import Iterator
from itertools import islice

from whichnext.services.coordinator.labels import Entry
from whichnext.shared import limits, spreadsheet
from whichnext.shared.api.base import printable
from whichnext.shared.errors import Invalid, TooLarge, listing

_HEADER_WITHIN = 20  # rows; a title may stand above it


def entries(data: bytes, annotator: str | None) -> list[Entry]:
    """Columns `id` and `label`, and `annotator` if present. A row with an empty label is passed over."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Invalid(f"Byte {error.start} of the file is not UTF-8. Save it as 'CSV UTF-8'.") from None
    header, rows = _below_header(text)
    found, problems = [], []
    for line, cells in rows:
        row = dict(zip(header, cells, strict=False))
        if any(cell.strip() for cell in cells[len(header) :]):
            problems.append(f"line {line}: there are more cells than columns. Quote a cell that holds the separator.")
        elif "label" not in row and any(map(str.strip, cells)):
            problems.append(f"line {line}: the row ends before the column `label`. Complete or remove it.")
        elif row.get("label", "").strip() and _titles(cells) != header:
            who = annotator or printable(spreadsheet.from_text(row.get("annotator", "").strip()))
            name = row.get("id", "")
            ids = (*_readings(name), name.strip().replace("\\", "/").removeprefix("./"))
            found.append(Entry(f"line {line}", ids, (_readings(row["label"]),), who[: limits.NAME_LENGTH]))
        if len(found) + len(problems) > limits.ITEMS_PER_REQUEST:
            raise TooLarge(f"The file has more rows than the limit of {limits.ITEMS_PER_REQUEST}. Split it.")
    if problems:
        raise Invalid(f"No label was saved. {listing(problems, ' ')}")
    return found


def _readings(cell: str) -> tuple[str, ...]:
    return spreadsheet.from_text(cell), cell, spreadsheet.from_text(cell.strip())


def _titles(cells: list[str]) -> list[str]:
    return [cell.strip().strip('"').lower() for cell in cells]


def _below_header(text: str) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    for delimiter in spreadsheet.DELIMITERS:
        start = spreadsheet.reader(islice(io.StringIO(text, newline=None), _HEADER_WITHIN), delimiter)
        try:
            header = next((titles for titles in map(_titles, start) if {"id", "label"} <= set(titles)), None)
        except csv.Error:
            continue
        if header:
            if header.count("id") > 1 or header.count("label") > 1:
                raise Invalid("The header names `id` or `label` twice. Keep one column of each.")
            return header, _rows(text, delimiter, start.line_num)
    raise Invalid("The file has no header row with the columns `id` and `label`, or is not UTF-8. Fix that row.")


def _rows(text: str, delimiter: str, skip: int) -> Iterator[tuple[int, list[str]]]:
    # An unclosed quote would swallow every later row, and only the strict reader says so.
    reader = spreadsheet.reader(islice(io.StringIO(text, newline=None), skip, None), delimiter, strict=True)
    try:
        for cells in reader:
            yield skip + reader.line_num, cells
    except csv.Error as error:
        raise Invalid(f"No label was saved. line {skip + reader.line_num}: {error}. Check its quotes.") from None
