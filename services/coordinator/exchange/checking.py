"""From the rows of a file to the opinions that they give. A row takes a few numbers of memory, and no object."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from pydantic import TypeAdapter, ValidationError
from sqlalchemy import Connection, select

from whichnext.services.coordinator.catalog import classes
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.db.schema import images
from whichnext.services.coordinator.exchange import matching
from whichnext.services.coordinator.exchange.sheet import Saying, Sheet
from whichnext.services.coordinator.images import pool
from whichnext.services.coordinator.labelling import labels
from whichnext.services.coordinator.labelling.consensus import Opinion
from whichnext.services.coordinator.labelling.labels import Readings
from whichnext.services.coordinator.labelling.tags import Tags
from whichnext.shared import limits
from whichnext.shared.api.base import Name, folded
from whichnext.shared.api.exchange import RowProblem
from whichnext.shared.arrays import Array
from whichnext.shared.errors import Invalid

_NAME = TypeAdapter[str](Name)

Said = tuple[str, int | Tags | None]  # an annotator and their answer


@dataclass(frozen=True)
class Checked:
    project: Project  # with the `created` classes, which go by negative numbers until they exist
    created: list[str]
    accepted: int
    unmatched: list[RowProblem]
    problems: list[RowProblem]
    image_ids: Array  # one for each opinion, in the order of the file
    choices: Array  # for each opinion, a position in `said`
    said: list[Said | None]

    def opinions(self, span: slice) -> list[Opinion]:
        pairs = zip(self.image_ids[span].tolist(), self.choices[span].tolist(), strict=True)
        return [Opinion(image_id, *said) for image_id, choice in pairs if (said := self.said[choice])]


def check(connection: Connection, project: Project, sheet: Sheet) -> Checked:
    image_ids, unmatched = _matched(connection, project, sheet)
    rows, sayings = np.flatnonzero(image_ids), list(sheet.sayings)
    choices = np.array(sheet.choices, np.int64)
    created = []
    if sheet.options.create_classes:
        used = (sayings[choice] for choice in dict.fromkeys(choices[rows].tolist()))
        named = (readings for saying in used for readings in (*(saying.labels or ()), *saying.unknown))
        created = new_classes(project, [*sheet.classes, *dict.fromkeys(named)])
    project = replace(project, classes=project.classes | {name: -at for at, name in enumerate(created, 1)})
    results = list(_answers(project, sheet, sayings))
    said = [None if isinstance(result, str) else result for result in results]
    wrong = np.array([one is None for one in said], bool)[choices[rows]]
    errors = {row: str(results[choices[row]]) for row in rows[wrong].tolist()}
    firsts, clashes = _joined(sheet, rows[~wrong], image_ids, choices, said)
    where = sheet.whereabouts({*errors, *clashes, *clashes.values()})
    for row, first in clashes.items():
        errors[row] = f"{where[row][1]!r} has another answer at {where[first][0]}. Keep one."
    problems = [RowProblem(place=where[row][0], error=error) for row, error in errors.items()]
    return Checked(project, created, len(rows), unmatched, problems, image_ids[firsts], choices[firsts], said)


def new_classes(project: Project, named: Iterable[Readings]) -> list[str]:
    """Those that the project lacks, in order. Of several that read alike, only the first."""
    find, found = classes.Finder(project.classes), dict[str, str]()
    for readings in named:
        with suppress(ValidationError):  # its rows are then refused as of no class
            if not find(*readings):
                found.setdefault(folded(readings[-1]), _NAME.validate_python(readings[-1]))
    if len(project.classes) + len(found) > limits.CLASSES:
        raise Invalid(f"That makes more classes than the limit of {limits.CLASSES}. Check where the labels stand.")
    return list(found.values())


def _matched(connection: Connection, project: Project, sheet: Sheet) -> tuple[Array, list[RowProblem]]:
    """Each row's image, or 0; and why those rows have none."""
    exact = (labels.images_named(connection, project, [row[2] for row in page]) for page in sheet.pages())
    image_ids = np.fromiter(chain.from_iterable(exact), np.int64, len(sheet.choices))
    if not (others := sheet.whereabouts(set(np.flatnonzero(image_ids == 0).tolist()))):
        return image_ids, []
    ids: dict[str, int] = {}

    def taken(names: Collection[str]) -> set[str]:
        ids.update(pool.ids_by_name(connection, project.id, names))
        return {name for name, named in zip(ids, np.isin([*ids.values()], image_ids), strict=True) if named}

    every = select(images.c.name).where(images.c.project_id == project.id).execution_options(yield_per=5000)
    loose, unmatched = matching.match({path for _, path in others.values()}, connection.scalars(every), taken), []
    for row, (place, path) in others.items():
        if isinstance(name := loose[path], str):
            image_ids[row] = ids[name]
        else:
            unmatched.append(RowProblem(place=place, error=matching.why_not(path, loose)))
    return image_ids, unmatched


def _answers(project: Project, sheet: Sheet, sayings: Iterable[Saying]) -> Iterator[Said | str]:
    """For each, what it means in this project, or what is wrong with it."""
    find = classes.Finder(project.classes)
    declared = {find(*readings) for readings in sheet.classes}
    # A file says nothing of a tag that it does not know.
    unasked = frozenset(class_id for name, class_id in project.classes.items() if declared and name not in declared)
    for given, unknown, annotator in sayings:
        if strays := [readings[-1] for readings in (*(given or ()), *unknown) if not find(*readings)]:
            yield f"{classes.no_such_class(project, strays[0]).removesuffix('.')}, or set `create_classes`."
        elif given is not None and len(given) != 1 and not sheet.tagged:
            yield f"it has {len(given)} labels, and this project takes one class for each image. Give it one."
        elif isinstance(answer := labels.answer(project, find, given, ()), Tags):
            unjudged = unasked.union(project.classes[find(*readings) or ""] for readings in unknown)
            yield annotator, Tags(answer.present, unjudged - answer.present)
        else:
            yield annotator, answer


def _joined(
    sheet: Sheet, rows: Array, image_ids: Array, choices: Array, said: list[Said | None]
) -> tuple[Array, dict[int, int]]:
    """The first row of each image and annotator; and by later row, the first one that it contradicts.

    Where rows add up, the tags of later ones join the first's: that changes `choices` and extends `said`.
    """
    people: dict[str, int] = {}
    who = np.array([people.setdefault(one[0], len(people)) if one else 0 for one in said], np.int64)
    numbered = np.unique(image_ids[rows], return_inverse=True)[1]
    _, at, groups = np.unique(numbered * len(people) + who[choices[rows]], return_index=True, return_inverse=True)
    firsts, clashes, known = rows[at][groups], {}, dict[Said, int]()
    differing = choices[rows] != choices[firsts]
    for row, first in zip(rows[differing].tolist(), firsts[differing].tolist(), strict=True):
        (annotator, before), (_, now) = said[choices[first]] or ("", None), said[choices[row]] or ("", None)
        if sheet.rows_add_up and isinstance(before, Tags) and isinstance(now, Tags):
            present = before.present | now.present
            both = annotator, Tags(present, (before.unknown | now.unknown) - present)
            choices[first] = known.setdefault(both, len(said))
            if choices[first] == len(said):
                said.append(both)
        elif before != now:
            clashes[row] = first
    return np.sort(rows[at]), clashes
