"""What every route below a project starts from."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from typing import Annotated

from fastapi import Depends, Request

from whichnext.services.coordinator.access import allowances
from whichnext.services.coordinator.access.links import Links
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import projects, records
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.receipts import NO_RECEIPT, Receipt
from whichnext.services.coordinator.service import Coordinator
from whichnext.shared import limits
from whichnext.shared.api.projects import ProjectChange
from whichnext.shared.errors import Invalid, Unauthorized
from whichnext.shared.http.caller import Caller
from whichnext.shared.settings import DEFAULT_PROJECT


@dataclass
class Call:
    """Its properties read the database, so use them off the event loop."""

    request: Request
    _project: Project | None = None  # on Python 3.11, a `cached_property` would hold one lock for all requests

    @property
    def coordinator(self) -> Coordinator:
        coordinator: Coordinator = self.request.app.state.coordinator
        return coordinator

    @property
    def backend(self) -> Backend:
        return self.coordinator.backend

    @property
    def caller(self) -> Caller:
        """Only on routes that need a token."""
        caller: Caller = self.request.state.caller
        return caller

    @property
    def name(self) -> str:
        return str(self.request.path_params.get("project", DEFAULT_PROJECT))

    @property
    def project(self) -> Project:
        self._project = self._project or self._found()
        return self._project

    @property
    def confined(self) -> Backend:
        """For work that may read files which the request names."""
        return allowances.confined(self.backend, self.project)

    @property
    def links(self) -> Links:
        return Links(self.coordinator.signing_key, self.request.app.state.public_url or str(self.request.base_url))

    def receipt(self, status: int = 200, content: Iterable[bytes] | None = None) -> Receipt:
        """Raises `Replay` if this request was answered before. `content` stands for a body that is not JSON."""
        key = self.request.headers.get("idempotency-key")
        if key is None:
            return NO_RECEIPT
        if not 0 < len(key) <= limits.KEY_LENGTH:
            raise Invalid(f"An Idempotency-Key has 1 to {limits.KEY_LENGTH} characters. A UUID will do.")
        route = self.request.scope["path"].removeprefix(f"/projects/{self.name}")
        fingerprint = sha256(repr((self.request.method, route, sorted(self.request.query_params.items()))).encode())
        for part in [getattr(self.request.state, "body", b"")] if content is None else content:
            fingerprint.update(sha256(part).digest())
        # Each token has its own keys, or one could fetch the answer that another got. No name holds a slash.
        scope = f"{self.name}/{self.caller.id}" if self.caller.id else self.name
        receipt = Receipt(key, scope, fingerprint.hexdigest(), status)
        with self.backend.db.read() as connection:
            receipt.replay(connection)
        return receipt

    def _found(self) -> Project:
        """The routes at the root work as they stand: their project is created on an administrator's first use."""
        with self.backend.db.read() as connection:
            if "project" in self.request.path_params or not self.caller.all_powerful:
                project = records.named(connection, self.name)
                if not self.caller.reaches(project.id):
                    raise Unauthorized("This token's project was deleted meanwhile. Ask an administrator for another.")
                return project
            if found := records.find(connection, self.name):
                return found
        projects.put(self.backend, self.name, ProjectChange())
        return self.coordinator.project(self.name)


async def _call(request: Request) -> Call:
    return Call(request)


ThisCall = Annotated[Call, Depends(_call)]
