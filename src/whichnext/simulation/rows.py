"""The rows of a CSV file that describes a labelled set, gzipped or not."""

import csv
import gzip
import io
import logging
import zlib
from collections import Counter
from itertools import dropwhile, islice
from pathlib import Path

from whichnext.shared import spreadsheet
from whichnext.shared.api.base import folded
from whichnext.shared.errors import Invalid
from whichnext.simulation.dataset import Answer, spelt_alike

log = logging.getLogger(__name__)

LABEL_TITLES = ("label", "class", "target", "tags", "labels")

_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")

Row = tuple[int, list[str]]  # its line, and its cells


def read_rows(path: Path) -> list[Row]:
    """Without empty rows, and without the lines of one cell that stand above the rest as a caption."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            text = file.read().decode("utf-8-sig")
        rows = _rows(text, max(spreadsheet.DELIMITERS, key=lambda candidate: usual_width(_rows(text, candidate, 30))))
    except (UnicodeDecodeError, csv.Error, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Invalid(f"{path} is not a readable CSV file ({error}). Save it as 'CSV UTF-8'.") from None
    return list(dropwhile(lambda row: sum(bool(text.strip()) for text in row[1]) < 2, rows))


def titles_of(rows: list[Row]) -> list[str]:
    return [text.strip().lower() for text in rows[0][1]] if rows else []


def below_titles(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row[1] != rows[0][1]]


def cell(cells: list[str], column: int) -> str:
    return cells[column].strip() if column < len(cells) else ""


def usual_width(rows: list[Row]) -> int:
    """The count of cells that most rows have; one if they do not agree on any."""
    width, count = max(Counter(len(cells) for _, cells in rows).most_common(1), default=(1, 0))
    return width if 2 * count > len(rows) else 1


def check_width(path: Path, rows: list[Row], needed: int, width: int) -> None:
    for line, cells in rows:
        if len(cells) < needed or any(map(str.strip, cells[width:])):
            raise Invalid(f"{path}, line {line}: it has {len(cells)} cells, where the others have {width}.")


def label_position(titles: list[str], wanted: str | None, passed_over: tuple[str, ...] = ("", "id")) -> int:
    if wanted is None:
        if titles and all(title in passed_over for title in titles):
            raise Invalid("The header has no column of labels. Title it `label` or `tags`.")
        first = next((index for index, title in enumerate(titles) if title not in passed_over), 0)
        return next((titles.index(title) for title in LABEL_TITLES if title in titles), first)
    if wanted.lower() not in titles:
        raise Invalid(f"The header has no column {wanted!r}. Check --label-column.")
    return titles.index(wanted.lower())


def answers_in(path: Path, rows: list[Row], column: int, *, tagged: bool) -> list[Answer]:
    """Each row's class or tags."""
    texts = [cell(cells, column) for _, cells in rows]
    if folded(texts[-1]) in _SUMMARIES and texts.count(texts[-1]) == 1:
        raise Invalid(f"{path}, line {rows[-1][0]}: {texts[-1]!r} looks like a summary, not an item. Remove the row.")
    if not tagged:
        if "" in texts:
            raise Invalid(f"{path}, line {rows[texts.index('')][0]}: the label is empty. Fill it in or remove the row.")
        return spelt_alike(texts)
    tags = [spreadsheet.cell_tags(text) for text in texts]
    if any(" " in text for text in texts) and all(
        found == [text][: bool(text)] for found, text in zip(tags, texts, strict=True)
    ):
        log.warning("No cell has | ; or , between tags, so spaces separate them")
        tags = [text.split() for text in texts]
    return spelt_alike(tags)


def _rows(text: str, delimiter: str, most: int | None = None) -> list[Row]:
    reader = spreadsheet.reader(io.StringIO(text, newline=None), delimiter)
    return list(islice(((reader.line_num, cells) for cells in reader if any(map(str.strip, cells))), most))
