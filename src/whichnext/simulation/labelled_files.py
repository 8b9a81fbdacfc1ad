"""Which files a labelled set of images has, and their labels: from class folders, or from a list."""

from dataclasses import dataclass, field
from pathlib import Path

from whichnext.shared import folders
from whichnext.shared.api.base import folded, printable
from whichnext.shared.errors import Invalid
from whichnext.simulation.dataset import Answer
from whichnext.simulation.rows import answers_in, below_titles, cell, check_width, label_position, read_rows, titles_of

LIST_IN_FOLDER = "labels.csv"

_FILE_TITLES = ("file", "filename", "file_name", "path", "image")
_SPLITS = {"train": False, "trainval": False, "val": False, "validation": False, "test": True}


@dataclass(frozen=True)
class LabelledFiles:
    folder: Path
    files: dict[str, Path]  # by id
    answers: dict[str, Answer]
    errors: dict[str, str] = field(default_factory=dict)
    test: frozenset[str] = frozenset()


def labelled_files(path: Path, label_column: str | None = None, *, tagged: bool = False) -> LabelledFiles | None:
    """None if `path` is a table of features."""
    if not path.is_dir():
        return _listed(path, label_column, tagged=tagged)
    if not tagged:
        return _class_folders(path)
    listing = path / LIST_IN_FOLDER
    if listing.is_file() and (found := _listed(listing, label_column, tagged=True)):
        return found
    raise Invalid(f"Class folders cannot hold several tags. Write {listing} with the columns `file` and `tags`.")


def _class_folders(folder: Path) -> LabelledFiles:
    """The files below `folder`/CLASS/. One that lies in no class folder is passed over."""
    found = folders.scan(folder)
    inside = {name: path for name, path in found.files.items() if "/" in name}
    answers: dict[str, Answer] = {name: printable(name.partition("/")[0]) for name in inside}
    if len({*map(str, answers.values())}) < 2:
        raise Invalid(f"{folder} needs a folder of images for each class, and at least two classes.")
    return LabelledFiles(folder, inside, answers, found.errors)


def _listed(path: Path, label_column: str | None, *, tagged: bool) -> LabelledFiles | None:
    """Paths are relative to the list. A list that has features beside its files' names is a table."""
    rows = read_rows(path)
    titles = titles_of(rows)
    column = next((titles.index(title) for title in _FILE_TITLES if title in titles), None)
    if column is None or not (rows := below_titles(rows)):
        return None
    names = [cell(cells, column).replace("\\", "/") for _, cells in rows]
    if not any((path.parent / name).is_file() for name in names[:100]):
        if len(set(titles) - {"", "id", "split"}) > 2:
            return None
        raise Invalid(f"{path}, line {rows[0][0]}: there is no file {names[0]!r}. Give paths from the list's folder.")
    check_width(path, rows, column + 1, len(titles))
    label = label_position(titles, label_column, ("", "id", "split", *_FILE_TITLES))
    answers: dict[str, Answer] = {}
    test = set()
    for (line, cells), name, answer in zip(rows, names, answers_in(path, rows, label, tagged=tagged), strict=True):
        earlier = answers.setdefault(name, answer)
        if isinstance(earlier, list):  # a row for each tag
            answers[name] = [*dict.fromkeys([*earlier, *answer])]
        elif earlier != answer:
            raise Invalid(f"{path}, line {line}: {name!r} has another label above. Keep one, or use --task multi.")
        split = folded(cell(cells, titles.index("split"))) if "split" in titles else "train"
        if split not in _SPLITS:
            raise Invalid(f"{path}, line {line}: the split {split!r} is not one of {', '.join(_SPLITS)}.")
        if _SPLITS[split]:
            test.add(name)
    return LabelledFiles(path.parent, {name: path.parent / name for name in answers}, answers, test=frozenset(test))
