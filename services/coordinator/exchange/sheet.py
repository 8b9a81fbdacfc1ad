"""What every format is read into: rows that wait in a temporary file, and the problems of the others."""

import json
import tempfile
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from whichnext.services.coordinator.catalog.classes import Finder
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.labelling.labels import Readings
from whichnext.shared import limits
from whichnext.shared.api.base import Many, printable
from whichnext.shared.api.exchange import LabelImportOptions, RowProblem
from whichnext.shared.errors import Invalid, TooLarge, listing
from whichnext.shared.options import explain

T = TypeVar("T", bound=BaseModel)

# Only these, since a column of that name in somebody's own file may as well hold a camera or a web site.
_NOT_HUMAN = ("rule", "auto", "model")
_PAGE = 2000  # rows


class Foreign(BaseModel):
    """A record of another tool: fields that we do not know are passed over."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


class Notes(Foreign):
    """As `Row.notes` writes them."""

    source: str | None = None
    annotator: str | None = None
    unknown: Many[str] = []


def is_human(source: str | None) -> bool:
    return (source or "").strip().lower() not in _NOT_HUMAN


class Saying(NamedTuple):
    """What many rows have in common."""

    labels: tuple[Readings, ...] | None  # the class or each tag; None for a skip
    unknown: tuple[Readings, ...]
    annotator: str


Row = tuple[str, str, list[str]]  # where it stands; what may resemble an id; and the readings that may be one


class Sheet:
    def __init__(self, project: Project, options: LabelImportOptions, most: int = limits.LABEL_ROWS) -> None:
        self.options = options
        self.tagged = project.config.task == "multi"
        self.find = Finder(project.classes)
        self.sayings: dict[Saying, int] = {}  # each with its position
        self.choices = array("q")  # for each row, that position
        self.problems: list[RowProblem] = []
        self.classes: list[Readings] = []  # where the file declares its own, in order
        self.rows_add_up = False  # an image may have one row for each of its tags
        self.not_human = 0
        self._most = most
        self._rows = 0
        self._names: dict[Readings, Readings] = {}  # so that each is held once
        self._page: list[Row] = []
        self._spool = tempfile.TemporaryFile("w+", encoding="ascii")  # noqa: SIM115 (see `close`)

    def add(
        self,
        place: str,
        ids: Sequence[str],
        labels: Iterable[Readings] | None,
        *,
        source: str | None = None,
        annotator: str | None = None,
        unknown: Iterable[Readings] = (),
    ) -> None:
        """The last of `ids` may also be a path or URL that only resembles an id. No `labels` is a skip."""
        self.count()
        if not is_human(source):
            self.not_human += 1
            return
        who = self.options.annotator or printable((annotator or "").strip())[: limits.NAME_LENGTH]
        saying = Saying(None if labels is None else self._once(labels), self._once(unknown) if self.tagged else (), who)
        self.choices.append(self.sayings.setdefault(saying, len(self.sayings)))
        self._page.append((place, ids[-1], [*dict.fromkeys(map(printable, ids))]))
        if len(self._page) == _PAGE:
            self._spool.write(json.dumps(self._page) + "\n")
            self._page = []

    def add_names(self, place: str, ids: Sequence[str], names: Iterable[str] | None, notes: Notes) -> None:
        labels = None if names is None else [(name,) for name in names]
        unknown = [(name,) for name in notes.unknown if (name,) not in (labels or ())]
        self.add(place, ids, labels, source=notes.source, annotator=notes.annotator, unknown=unknown)

    def fail(self, place: str, error: str) -> None:
        self.count()
        self.problems.append(RowProblem(place=place, error=printable(error)))

    def count(self) -> None:
        self._rows += 1
        if self._rows > self._most:
            remedy = "Split it." if self._most == limits.LABEL_ROWS else "POST it to label-imports."
            raise TooLarge(f"The file has more rows than the limit of {self._most:,}. {remedy}")

    def parsed(self, place: str, model: type[T], record: Any) -> T | None:
        """None once its problem is noted. Bytes are read as JSON."""
        try:
            return model.model_validate_json(record) if isinstance(record, bytes) else model.model_validate(record)
        except ValidationError as error:
            self.fail(place, explain(error.errors(include_input=False)).removeprefix("body: "))
            return None

    def pages(self) -> Iterator[list[Row]]:
        """Of the rows that were added, in order. Add no more after this."""
        self._spool.seek(0)
        yield from map(json.loads, self._spool)
        yield self._page

    def whereabouts(self, wanted: Collection[int]) -> dict[int, tuple[str, str]]:
        """By number, the place and the path of these rows."""
        rows = enumerate(row for page in (self.pages() if wanted else ()) for row in page)
        return {number: (place, path) for number, (place, path, _) in rows if number in wanted}

    def close(self) -> None:
        self._spool.close()

    def _once(self, names: Iterable[Readings]) -> tuple[Readings, ...]:
        return tuple([self._names.setdefault(name, name) for name in names])


def only_one(candidates: Collection[str], what: str, option: str) -> str | None:
    if len(candidates) > 1:
        raise Invalid(printable(f"The {what} may be in any of: {listing(list(candidates))}. Name one in `{option}`."))
    return next(iter(candidates), None)
