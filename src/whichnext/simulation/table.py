"""A labelled set from a CSV of features."""

import logging
import re
from pathlib import Path

import numpy as np

from whichnext.shared.errors import Invalid
from whichnext.simulation.dataset import Dataset
from whichnext.simulation.rows import (
    LABEL_TITLES,
    Row,
    answers_in,
    below_titles,
    cell,
    check_width,
    label_position,
    read_rows,
    titles_of,
    usual_width,
)

log = logging.getLogger(__name__)

_DECIMAL_COMMA = re.compile(r"\s*[-+]?\d*,\d+(?:[eE][-+]?\d+)?\s*")
_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2},\d{3}\s*")


def read_table(path: Path, label_column: str | None = None, *, tagged: bool = False) -> Dataset:
    """One row for each item. The header is optional. Columns titled `id`, untitled or without numbers are left out."""
    titles, rows = _split_header(read_rows(path), label_column)
    width = len(titles) or usual_width(rows[:30])
    if not rows or width < 2:
        raise Invalid(f"{path} needs rows with a label and at least one number.")
    label = label_position(titles, label_column)
    used = [i for i in range(width) if i != label and (not titles or titles[i] not in ("", "id"))]
    for column in [i for i in used if not any(_is_number(cell(cells, i)) for _, cells in rows)]:
        log.warning("Column %d holds no numbers and is left out", column + 1)
        used.remove(column)
    if not used:
        raise Invalid(f"{path} needs rows with a label and at least one number.")
    check_width(path, rows, max(used) + 1, width)
    answers = answers_in(path, rows, label, tagged=tagged)
    # A comma that could only be a decimal one settles what "1,234" means in the same file.
    commas = [cells[i] for _, cells in rows for i in used if "," in cells[i]]
    decimal = "," if any(_DECIMAL_COMMA.fullmatch(text) and not _THOUSANDS.fullmatch(text) for text in commas) else "."
    vectors = np.array([_numbers(path, row, used, decimal) for row in rows], np.float32)
    return Dataset.of(path.name, vectors, answers, None)


def _split_header(rows: list[Row], label_column: str | None) -> tuple[list[str], list[Row]]:
    """The titles, if there are any, and the items."""
    titles = titles_of(rows)
    words = [title for title in titles if title and not _is_number(title)]
    numbers = [title for title in titles if _is_number(title)]
    counting = any(numbers == [str(i + first) for i in range(len(numbers))] for first in (0, 1))
    own_class = any(text.strip().lower() in words for _, cells in rows[1:1000] for text in cells)
    named = set(titles) & {*LABEL_TITLES, (label_column or "label").lower()}
    if named or (words and counting and not own_class and len(numbers) != 1):
        return titles, below_titles(rows)
    return [], rows


def _is_number(text: str) -> bool:
    try:
        float(re.sub(r"[,\s]", "", text))
    except ValueError:
        return False
    return True


def _numbers(path: Path, row: Row, used: list[int], decimal: str) -> list[float]:
    line, cells = row
    numbers = []
    for column in used:
        try:
            text = cells[column]
            numbers.append(float(text if decimal == "." else text.replace(".", "?").replace(",", ".")))
        except ValueError:
            numbers.append(np.nan)
        if not abs(numbers[-1]) < 1e15:
            raise Invalid(
                f"{path}, line {line}, column {column + 1}: {cells[column]!r} is not a plain number. "
                "Write numbers as 1234.5, and name the label's column with --label-column."
            )
    return numbers
