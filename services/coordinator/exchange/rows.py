"""What every format writes: labels as plain records."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

HUMAN = "human"


class Picture(Protocol):
    def url(self) -> str | None: ...

    def size(self) -> tuple[int, int]:
        """Upright width and height; zeros where there is no readable file."""

    def read(self) -> bytes:
        """Raises `BadImage` where there is no file, or no longer the same."""


class Row(NamedTuple):
    id: str
    labels: list[str]  # the one class, or the tags in declared order
    unknown: list[str]  # tags that were not judged
    source: str
    annotator: str  # empty where no person is named
    labeled_at: str
    picture: Picture
    bound: str = ""  # of a label by the model: its guarantee, and the classes that this does not speak for

    def notes(self) -> dict[str, str | list[str]]:
        """What a format of another tool has no place of its own for."""
        said: dict[str, str | list[str]] = {
            "source": self.source,
            "annotator": self.annotator,
            "unknown": self.unknown,
            "bound": self.bound,
        }
        return {name: value for name, value in said.items() if value}


@dataclass(frozen=True)
class Snapshot:
    project: str
    classes: list[str]
    tagged: bool
    audited: bool  # whether rows may have a `bound`
    rows: Callable[[], Iterator[Row]]  # every call gives the same rows, by id
