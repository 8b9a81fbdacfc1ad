"""Whose token a request carries."""

from dataclasses import dataclass
from typing import Protocol

from whichnext.shared.api.tokens import Role


@dataclass(frozen=True)
class Caller:
    id: str | None
    name: str
    role: Role
    annotator: str | None = None
    project: str | None = None
    project_id: int | None = None  # a later project of the same name has another
    expires_at: float | None = None

    @property
    def all_powerful(self) -> bool:
        return self.role == "administrator" and self.project_id is None

    def reaches(self, project_id: int | None) -> bool:
        return self.project_id in (None, project_id)


SERVER = Caller(None, "server", "administrator")
SCRAPER = Caller(None, "metrics", "metrics")


class Keyring(Protocol):
    """The tokens that a service takes beside its own. Both methods may block."""

    def by_secret(self, secret: bytes) -> Caller | None: ...

    def by_id(self, token_id: str) -> Caller | None: ...
