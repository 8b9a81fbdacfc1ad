"""CSV as spreadsheets save and open it."""

import ast
import csv
import io
import json
import re
from _csv import Reader
from collections.abc import Iterable, Sequence
from contextlib import suppress

DELIMITERS = ",;\t|"

_SEPARATOR = re.compile(r"[|;,]")
_FORMULA = re.compile(r"['\s]*[=+\-@]")
# Readers drop a leading space, and in some locales split a row at a semicolon, which could bare a formula.
_NEEDS_QUOTES = re.compile(r"^ |[;\t]")
# One look at a whole row, with a NUL before each cell, clears most of both.
_NEEDS_CARE = re.compile(r"[;\t]|\0['\s=+\-@]")


def as_text(cell: str) -> str:
    """With a quote in front, if a spreadsheet would run it as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def from_text(cell: str) -> str:
    """The inverse of `as_text`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def tags_cell(tags: Sequence[str]) -> str:
    """Tags as `cat|dog`; as a JSON list if there are none, or if a name could be taken for several."""
    plain = tags and not any(_SEPARATOR.search(tag) or tag.startswith("[") for tag in tags)
    return "|".join(tags) if plain else json.dumps(list(tags), ensure_ascii=False)


def cell_tags(cell: str) -> list[str]:
    """The inverse of `tags_cell`. It also takes commas or semicolons between tags, and a list as Python prints it."""
    text = cell.strip()
    if text.startswith("[") and text.endswith("]"):
        for read in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
                if isinstance(tags := read(text), list):
                    return [str(tag) for tag in tags]
    return [tag.strip() for tag in _SEPARATOR.split(text) if tag.strip()]


def lines(rows: Iterable[Sequence[str]]) -> str:
    buffer = io.StringIO()
    plain, quoted = (csv.writer(buffer, lineterminator="\n", quoting=how) for how in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL))
    for row in rows:
        if _NEEDS_CARE.search("\0" + "\0".join(row)):
            (quoted if any(map(_NEEDS_QUOTES.search, row)) else plain).writerow(map(as_text, row))
        else:
            plain.writerow(row)
    return buffer.getvalue()


def reader(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> Reader:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
