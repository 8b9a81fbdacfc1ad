"""Idempotency keys: an answer is stored in the transaction that has its effect."""

import time
from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel
from sqlalchemy import Connection, delete, func, insert, select

from whichnext.services.coordinator.db.schema import receipts
from whichnext.shared.errors import Invalid

T = TypeVar("T", bound=BaseModel | None)

KEPT_SECONDS = 24 * 3600


class Replay(Exception):
    """This request was answered before. Raising it also undoes the repeat's transaction."""

    def __init__(self, status: int, body: bytes) -> None:
        self.status = status
        self.body = body


@dataclass(frozen=True)
class Receipt:
    key: str | None = None
    scope: str = ""
    fingerprint: str = ""  # of the route, the query and the body
    status: int = 200

    def replay(self, connection: Connection) -> None:
        mine = (receipts.c.scope == self.scope) & (receipts.c.key == self.key)
        if first := connection.execute(select(receipts).where(mine)).first():
            if first.fingerprint != self.fingerprint:
                raise Invalid("This Idempotency-Key was used for another request. Use a new key for each one.")
            raise Replay(first.status, first.body)

    def keep(self, connection: Connection, answer: T) -> T:
        if self.key is not None:
            self.replay(connection)
            body = b"" if answer is None else answer.model_dump_json().encode()
            connection.execute(insert(receipts), {**vars(self), "body": body, "created_at": time.time()})
        return answer


NO_RECEIPT = Receipt()


def expire(connection: Connection) -> None:
    connection.execute(delete(receipts).where(receipts.c.created_at < time.time() - KEPT_SECONDS))


def erase(connection: Connection, project: str) -> None:
    """They hold its answers, which a later project of the same name could otherwise replay."""
    of_a_token = func.substr(receipts.c.scope, 1, len(project) + 1) == f"{project}/"
    connection.execute(delete(receipts).where((receipts.c.scope == project) | of_a_token))
