"""The entry point of the Python client."""

import atexit
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any, Self

import httpx

from whichnext.client.files import StrPath
from whichnext.client.project import Project
from whichnext.client.session import Session
from whichnext.client.tokens import Tokens
from whichnext.shared.api.projects import ProjectList, Status
from whichnext.shared.contracts.wire import Catalog, Task
from whichnext.shared.errors import Unauthorized
from whichnext.shared.http.client import checked_url, connect
from whichnext.shared.settings import DEFAULT_PROJECT, Settings

RETRIES = 5


class Client(Tokens):
    """A server by its URL, or with `Client.local` a data folder. Threads may share one."""

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        token: str | None = None,
        *,
        retries: int = RETRIES,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        """The token is by default WHICHNEXT_TOKEN. A `transport` can bring a proxy or certificates."""
        address = str(checked_url(url, "whichnext").copy_with(fragment=None, query=None))
        token = token or os.environ.get("WHICHNEXT_TOKEN")
        if not token:
            raise Unauthorized("Pass `token` or set WHICHNEXT_TOKEN. `whichnext token` prints it.")
        self._resources = ExitStack()
        http = self._resources.enter_context(connect("", Settings(token=token).secret(), transport))
        self._session = Session(http, lambda: address, retries)

    @classmethod
    def local(
        cls,
        path: StrPath | None = None,
        *,
        allow_root: Sequence[StrPath] = (),
        weights: StrPath | None = None,
        cache: StrPath | None = None,
    ) -> Self:
        """Through the server that owns the data folder; if none does, the services run in this process."""
        places = {"data": path, "weights": weights, "cache": cache}
        given: dict[str, Any] = {
            name: Path(place).expanduser()
            for name, value in places.items()
            if (place := value or os.environ.get(f"WHICHNEXT_{name.upper()}"))
        }
        given |= {name: text for name in ("token", "encoder") if (text := os.environ.get(f"WHICHNEXT_{name.upper()}"))}
        return cls.from_settings(Settings(**given, allow_root=tuple(map(str, allow_root))))

    @classmethod
    def from_settings(cls, settings: Settings, *, retries: int = RETRIES, background: bool = True) -> Self:
        """As `local`. Without `background`, nothing is imported or embedded meanwhile."""
        from whichnext.client import local  # it brings in the database

        return cls._over(local.session(settings, retries, background=background))

    @classmethod
    def _over(cls, session: AbstractContextManager[Session]) -> Self:
        client = cls.__new__(cls)
        client._resources = ExitStack()
        client._session = client._resources.enter_context(session)
        atexit.register(client.close)
        return client

    def project(
        self,
        name: str = DEFAULT_PROJECT,
        *,
        classes: Sequence[str] | None = None,
        task: Task | None = None,
        encoder: str | None = None,
        **settings: Any,
    ) -> Project:
        """With any setting, the project is created or updated. By its name alone, it must exist."""
        project = Project(self._session, name)
        if settings or any(value is not None for value in (classes, task, encoder)):
            project.configure(classes=classes, task=task, encoder=encoder, **settings)
        return project

    def projects(self) -> list[Status]:
        return self._session.get(ProjectList, "/projects").items

    def strategies(self) -> Catalog:
        return self._session.get(Catalog, "/strategies")

    def learners(self) -> Catalog:
        return self._session.get(Catalog, "/learners")

    def encoders(self) -> Catalog:
        return self._session.get(Catalog, "/encoders")

    def close(self) -> None:
        atexit.unregister(self.close)
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
