"""CSV as spreadsheets save and open it."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

DELIMITERS = ",;\t|"

_FORMULA = re.compile(r"['\s]*[=+\-@]")


def as_text(cell: str) -> str:
    """With a quote in front, if a spreadsheet would run it as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def from_text(cell: str) -> str:
    """The inverse of `as_text`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def lines(rows: Iterable[Sequence[str]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows([as_text(cell) for cell in row] for row in rows)
    return buffer.getvalue()
