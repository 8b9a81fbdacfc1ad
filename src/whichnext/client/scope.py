"""What every part of a project's client starts from."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from pydantic import BaseModel

from whichnext.client.files import StrPath
from whichnext.client.session import Session
from whichnext.shared.api.projects import Status
from whichnext.shared.errors import BadImage
from whichnext.shared.files import whole_file
from whichnext.shared.options import parse

T = TypeVar("T")
B = TypeVar("B", bound=BaseModel)


class Scope:
    def __init__(self, session: Session, name: str) -> None:
        self.name = name
        self._session = session
        self._path = f"/projects/{segment(name)}"

    def status(self) -> Status:
        return self._get(Status, "")

    def _get(self, reply: type[B], route: str, **query: Any) -> B:
        return self._session.get(reply, self._path + route, **query)

    def _post(self, reply: type[B], route: str, body: BaseModel | None = None, **request: Any) -> B:
        return self._session.call(reply, "POST", self._path + route, body, **request)

    def _delete(self, route: str, **query: Any) -> None:
        self._session.send("DELETE", self._path + route, query=query)

    def _download(self, route: str, to: StrPath, **query: Any) -> Path:
        """The file appears only once it is whole."""
        with self._session.stream(self._path + route, **query) as chunks, whole_file(Path(to)) as file:
            file.writelines(chunks)
        return Path(to)


def segment(text: str) -> str:
    """Dots too, since `..` would name the route above."""
    return quote(text, safe="").replace(".", "%2E")


def body(model: type[B], **fields: Any) -> B:
    """Without the fields that are None, so that the service's defaults hold."""
    return parse(model, {name: value for name, value in fields.items() if value is not None})


def listed(ids: str | Sequence[str]) -> list[str]:
    return [ids] if isinstance(ids, str) else list(ids)


def parts(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def in_order(
    call: Sequence[tuple[str, bytes | BadImage]],
    ask: Callable[[list[tuple[str, bytes]]], Sequence[T]],
    failed: Callable[[str, str], T],
) -> list[T]:
    """The service's answers for the files that could be read, with the errors of the others in their places."""
    readable = [(name, data) for name, data in call if isinstance(data, bytes)]
    answers = iter(ask(readable) if readable else ())
    return [next(answers) if isinstance(data, bytes) else failed(name, str(data)) for name, data in call]
