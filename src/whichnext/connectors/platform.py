"""What the sync loop needs of a labelling platform."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from PIL import Image

from whichnext.client.project import Project
from whichnext.connectors.ledger import Ledger, Task
from whichnext.connectors.remote import Remote
from whichnext.shared.api.projects import Status
from whichnext.shared.contracts.wire import Task as Kind
from whichnext.shared.errors import Conflict

Changes = dict[int, Task | None]  # tasks as they now stand on the platform; None for one that was deleted


@dataclass(frozen=True)
class Offer:
    image: str
    picture: bytes = field(repr=False)
    suggestion: list[str]  # in the form's words
    confidence: float | None
    reason: str

    @property
    def suffix(self) -> str:
        kind = str(Image.open(io.BytesIO(self.picture)).format).lower()
        return ".jpg" if kind in ("jpeg", "mpo") else f".{kind}"


@dataclass(frozen=True)
class Link:
    connection: str  # the same for as long as the project exists there, whatever its title or the platform's address
    page: str  # where people label
    kind: Kind | None  # what the form is for, where a project of ours can be made from it


class Platform(Protocol):
    remote: Remote
    task_size: int  # images

    def projects(self, title: str) -> Iterable[Mapping[str, Any]]:
        """Those with this title."""

    def create(self, title: str, ours: Status) -> int: ...

    def open(self, number: int, ours: Status | None) -> Link:
        """The methods below then work on this project."""

    def form(self) -> list[str]:
        """The names that people can choose from. Each pass starts with this."""

    def extend_form(self, names: Sequence[str]) -> None: ...

    def changes(self, project: Project, ledger: Ledger, since: float | None) -> Iterator[Changes]:
        """The tasks that differ from the ledger, a page at a time; the ledger is up to date after each.

        `since` is a time on the platform's clock before which nothing need be looked at. Without it, every task's
        revision is compared, and those that are open or have a problem are read in full.
        """

    def offer(self, ledger: Ledger, offers: Iterable[Offer]) -> None:
        """Queue them in this order. Whatever part of this happened before a crash, `changes` reports or undoes."""


def find(platform: Platform, title: str) -> int | None:
    """By title, or else by number."""
    found = [project["id"] for project in platform.projects(title)]
    if len(found) > 1:
        raise Conflict(f"{platform.remote.name} has several projects named {title!r}. Give --title one of {found}.")
    if found:
        return int(found[0])
    return int(title) if title.isdecimal() and platform.remote.exists(f"/api/projects/{int(title)}") else None
