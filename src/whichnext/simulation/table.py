"""A labelled set from a CSV of features, gzipped or not."""

import csv
import gzip
import io
import logging
import re
import zlib
from collections import Counter
from itertools import dropwhile, islice
from pathlib import Path

import numpy as np

from whichnext.shared import spreadsheet
from whichnext.shared.api.base import folded
from whichnext.shared.errors import Invalid
from whichnext.simulation.dataset import Dataset

log = logging.getLogger(__name__)

_LABEL_TITLES = ("label", "class", "target")
_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")
_DECIMAL_COMMA = re.compile(r"\s*[-+]?\d*,\d+(?:[eE][-+]?\d+)?\s*")
_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2},\d{3}\s*")

Row = tuple[int, list[str]]  # its line, and its cells


def read_table(path: Path, label_column: str | None = None) -> Dataset:
    """One row for each item. The header is optional. Columns titled `id`, untitled or without numbers are left out."""
    titles, rows = _split_header(_read_rows(path), label_column)
    width = len(titles) or _width(rows[:30])
    if not rows or width < 2:
        raise Invalid(f"{path} needs rows with a label and at least one number.")
    label = _label_position(titles, label_column)
    used = [i for i in range(width) if i != label and (not titles or titles[i] not in ("", "id"))]
    for column in [i for i in used if not any(_is_number(_cell(cells, i)) for _, cells in rows)]:
        log.warning("Column %d holds no numbers and is left out", column + 1)
        used.remove(column)
    if not used:
        raise Invalid(f"{path} needs rows with a label and at least one number.")
    for line, cells in rows:
        if len(cells) <= max(used) or any(map(str.strip, cells[width:])):
            raise Invalid(f"{path}, line {line}: it has {len(cells)} cells, where the others have {width}.")
        if not _cell(cells, label):
            raise Invalid(f"{path}, line {line}: the label is empty. Fill it in or remove the row.")
    spellings: dict[str, str] = {}
    answers = [spellings.setdefault(folded(_cell(cells, label)), _cell(cells, label)) for _, cells in rows]
    if folded(answers[-1]) in _SUMMARIES and answers.count(answers[-1]) == 1:
        raise Invalid(f"{path}, line {rows[-1][0]}: {answers[-1]!r} looks like a summary, not an item. Remove the row.")
    # A comma that could only be a decimal one settles what "1,234" means in the same file.
    commas = [cells[i] for _, cells in rows for i in used if "," in cells[i]]
    decimal = "," if any(_DECIMAL_COMMA.fullmatch(cell) and not _THOUSANDS.fullmatch(cell) for cell in commas) else "."
    vectors = np.array([_numbers(path, row, used, decimal) for row in rows], np.float32)
    return Dataset.of(path.name, vectors, answers, None)


def _read_rows(path: Path) -> list[Row]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            text = file.read().decode("utf-8-sig")
        return _rows(text, max(spreadsheet.DELIMITERS, key=lambda candidate: _width(_rows(text, candidate, 30))))
    except (UnicodeDecodeError, csv.Error, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Invalid(f"{path} is not a readable CSV file ({error}). Save it as 'CSV UTF-8'.") from None


def _split_header(rows: list[Row], label_column: str | None) -> tuple[list[str], list[Row]]:
    """The titles, if there are any, and the items. Lines of one cell above them are a caption."""
    rows = list(dropwhile(lambda row: sum(bool(cell.strip()) for cell in row[1]) < 2, rows))
    titles = [cell.strip().lower() for cell in rows[0][1]] if rows else []
    words = [title for title in titles if title and not _is_number(title)]
    numbers = [title for title in titles if _is_number(title)]
    counting = any(numbers == [str(i + first) for i in range(len(numbers))] for first in (0, 1))
    own_class = any(cell.strip().lower() in words for _, cells in rows[1:1000] for cell in cells)
    named = set(titles) & {*_LABEL_TITLES, (label_column or "label").lower()}
    if named or (words and counting and not own_class and len(numbers) != 1):
        return titles, [row for row in rows if row[1] != rows[0][1]]
    return [], rows


def _cell(cells: list[str], column: int) -> str:
    return cells[column].strip() if column < len(cells) else ""


def _rows(text: str, delimiter: str, most: int | None = None) -> list[Row]:
    reader = spreadsheet.reader(io.StringIO(text, newline=None), delimiter)
    return list(islice(((reader.line_num, cells) for cells in reader if any(map(str.strip, cells))), most))


def _width(rows: list[Row]) -> int:
    """The count of cells that most rows have; one if they do not agree on any."""
    width, count = max(Counter(len(cells) for _, cells in rows).most_common(1), default=(1, 0))
    return width if 2 * count > len(rows) else 1


def _is_number(cell: str) -> bool:
    try:
        float(re.sub(r"[,\s]", "", cell))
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
