"""A labelled set from a CSV of features, gzipped or not."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np

from whichnext.shared import spreadsheet
from whichnext.shared.errors import Invalid
from whichnext.simulation.dataset import Dataset

_LABEL_TITLES = ("label", "class", "target")
_DECIMAL_COMMA = re.compile(r"\s*[-+]?\d*,\d+(?:[eE][-+]?\d+)?\s*")
_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2},\d{3}\s*")

Row = tuple[int, list[str]]  # its line, and its cells


def read_table(path: Path, label_column: str | None = None) -> Dataset:
    """One row for each item. The header is optional. Columns titled `id`, or with no title, are left out."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            text = file.read().decode("utf-8-sig")
        delimiter = max(spreadsheet.DELIMITERS, key=lambda candidate: _width(_rows(text, candidate, 30)))
        rows = _rows(text, delimiter)
    except (UnicodeDecodeError, csv.Error, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Invalid(f"{path} is not a readable CSV file ({error}). Save it as 'CSV UTF-8'.") from None
    width = _width(rows[:30])
    first = next((index for index, (_, cells) in enumerate(rows) if sum(map(bool, map(str.strip, cells))) > 1), None)
    if first is None or width < 2:
        raise Invalid(f"{path} needs rows with a label and at least one number.")
    titles = [cell.strip().lower() for cell in rows[first][1]]
    has_header = bool(set(titles) & {*_LABEL_TITLES, (label_column or "label").lower()})
    has_header |= sum(bool(title) and not _is_number(title) for title in titles) > 1
    titles, rows = (
        titles if has_header else [],
        [row for row in rows[first + has_header :] if row[1] != rows[first][1] or not has_header],
    )
    label = _label_position(titles, label_column)
    width = len(titles) or width
    used = [i for i in range(width) if i != label and (not titles or titles[i] not in ("", "id"))]
    if not titles:
        used = [i for i in used if any(cell.strip() for _, cells in rows for cell in cells[i : i + 1])]

    for line, cells in rows:
        if len(cells) <= max(used, default=label) or any(map(str.strip, cells[width:])):
            raise Invalid(f"{path}, line {line}: it has {len(cells)} cells, where the others have {width}.")
        if not "".join(cells[label : label + 1]).strip():
            raise Invalid(f"{path}, line {line}: the label is empty. Fill it in or remove the row.")
    # A comma that could only be a decimal one settles what "1,234" means in the same file.
    commas = [cells[i] for _, cells in rows for i in used if "," in cells[i]]
    decimal = "," if any(_DECIMAL_COMMA.fullmatch(cell) and not _THOUSANDS.fullmatch(cell) for cell in commas) else "."
    vectors = np.array([_numbers(path, row, used, decimal) for row in rows], np.float32)
    return Dataset.of(path.name, vectors, [cells[label].strip() for _, cells in rows], None)


def _rows(text: str, delimiter: str, most: int | None = None) -> list[Row]:
    reader = spreadsheet.reader(io.StringIO(text, newline=None), delimiter)
    return list(islice(((reader.line_num, cells) for cells in reader if any(map(str.strip, cells))), most))


def _width(rows: list[Row]) -> int:
    """The count of cells that most rows have; one if they do not agree on any."""
    width, count = max(Counter(len(cells) for _, cells in rows).most_common(1), default=(1, 0))
    return width if 2 * count > len(rows) else 1


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True


def _label_position(titles: list[str], wanted: str | None) -> int:
    if wanted is None:
        first = next((index for index, title in enumerate(titles) if title not in ("", "id")), 0)
        return next((titles.index(title) for title in _LABEL_TITLES if title in titles), first)
    if wanted.lower() not in titles:
        raise Invalid(f"The header has no column {wanted!r}. Check --label-column.")
    return titles.index(wanted.lower())


def _numbers(path: Path, row: Row, used: list[int], decimal: str) -> list[float]:
    line, cells = row
    numbers = []
    for column in used:
        try:
            cell = cells[column]
            numbers.append(float(cell if decimal == "." else cell.replace(".", "?").replace(",", ".")))
        except ValueError:
            numbers.append(np.nan)
        if not abs(numbers[-1]) < 1e15:
            raise Invalid(
                f"{path}, line {line}, column {column + 1}: {cells[column]!r} is not a plain number. "
                "Write numbers as 1234.5, and name the label's column with --label-column."
            )
    return numbers
