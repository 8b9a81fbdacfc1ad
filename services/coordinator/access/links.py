"""Signed image URLs and study links, which a browser can load without the token."""

import hmac
import os
from dataclasses import dataclass, field

from sqlalchemy import insert, select

from whichnext.services.coordinator.catalog.records import Record
from whichnext.services.coordinator.db.database import Database
from whichnext.services.coordinator.db.schema import secrets
from whichnext.shared.errors import Forbidden
from whichnext.shared.http.guard import SIGNED_PREFIX, STUDY_PATH


def signing_key(db: Database) -> bytes:
    """A key of its own, so that links outlive a change of token and say nothing about it."""
    with db.write() as connection:
        key: bytes | None = connection.execute(select(secrets.c.value).where(secrets.c.name == "links")).scalar()
        if key is None:
            key = os.urandom(32)
            connection.execute(insert(secrets), {"name": "links", "value": key})
        return key


@dataclass(frozen=True)
class Links:
    key: bytes = field(repr=False)
    base: str = ""

    def url(self, image: Record) -> str | None:
        """None where only a vector was sent."""
        if image.digest is None:
            return None
        return f"{self.base.rstrip('/')}{SIGNED_PREFIX}{image.id}/{self._signature(image.id)}"

    def study(self, key: str) -> str:
        return f"{self.base.rstrip('/')}{STUDY_PATH}#{key}"

    def verify(self, image_id: int, signature: str) -> None:
        if not hmac.compare_digest(signature.encode(), self._signature(image_id).encode()):
            raise Forbidden("This link's signature is wrong. Use the URL exactly as the service gave it.")

    def _signature(self, image_id: int) -> str:
        return hmac.new(self.key, str(image_id).encode(), "sha256").hexdigest()[:32]
