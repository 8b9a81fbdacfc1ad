"""Making, finding and revoking tokens. Only a hash of each is stored."""

import secrets
import time
from dataclasses import dataclass
from hashlib import sha256

from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert, select, true, update

from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Record
from whichnext.services.coordinator.db.database import Database, chunks
from whichnext.services.coordinator.db.schema import projects
from whichnext.services.coordinator.db.token_tables import tokens
from whichnext.services.coordinator.receipts import Receipt
from whichnext.shared.api.tokens import NewToken, TokenInfo, TokenList, TokenRequest
from whichnext.shared.errors import Conflict, Forbidden, NotFound, Unauthorized
from whichnext.shared.http.caller import Caller

_PREFIX = "wn_"  # for secret scanners, and so that no token looks like a command's option

# A deleted project loses its name at once, and its row only later.
_VALID = (
    select(tokens, projects.c.name.label("project"))
    .outerjoin_from(tokens, projects)
    .where(tokens.c.project_id.is_(None) | projects.c.name.is_not(None))
)
_BY = {column: _VALID.where(tokens.c[column] == bindparam("value")) for column in ("id", "digest")}


@dataclass(frozen=True)
class StoredKeyring:
    """Nothing is cached, so a revocation holds from the next request on."""

    db: Database

    def by_secret(self, secret: bytes) -> Caller | None:
        return self._find("digest", _digest(secret))

    def by_id(self, token_id: str) -> Caller | None:
        return self._find("id", token_id)

    def _find(self, column: str, value: str) -> Caller | None:
        with self.db.read() as connection:
            row = _row(connection, column, value)
        if row is None:
            return None
        return Caller(row.id, row.name, row.role, row.annotator, row.project, row.project_id, row.expires_at)


def create(db: Database, caller: Caller, request: TokenRequest, receipt: Receipt) -> NewToken:
    secret, token_id = _PREFIX + secrets.token_urlsafe(32), secrets.token_hex(6)
    with db.write() as connection:
        _check_standing(connection, caller)
        now = time.time()
        values = {
            "id": token_id,
            "digest": _digest(secret.encode()),
            "name": request.name or request.annotator or request.role,
            "role": request.role,
            "annotator": request.annotator,
            "project_id": _limit(connection, caller, request.project),
            "created_at": now,
            "created_by": caller.id,
            "expires_at": min(
                filter(None, (caller.expires_at, request.expires_in and now + request.expires_in)), default=None
            ),
        }
        connection.execute(insert(tokens), values)
        stored = connection.execute(_BY["id"], {"value": token_id}).one()
        return receipt.keep(connection, NewToken(**stored._asdict(), token=None)).model_copy(update={"token": secret})


def every(db: Database, caller: Caller) -> TokenList:
    with db.read() as connection:
        rows = connection.execute(_VALID.where(_within_reach(caller)).order_by(tokens.c.created_at))
        return TokenList(items=[TokenInfo(**row._asdict()) for row in rows])


def revoke(db: Database, caller: Caller, token_id: str, receipt: Receipt, *, keep_made: bool = False) -> None:
    """With all that stem from it. With `keep_made` those pass to the caller, so that none gets free of its maker."""
    with db.write() as connection:
        receipt.keep(connection, None)
        _check_standing(connection, caller)
        this = select(tokens.c.id).where(tokens.c.id == token_id, _within_reach(caller)).cte(recursive=True)
        family = select(this.union(select(tokens.c.id).join(this, tokens.c.created_by == this.c.id)))
        ending = set(connection.scalars(family))
        if not ending:
            raise NotFound("No token has this id. GET /tokens and `whichnext token list` give the ids.")
        if caller.id in ending and (keep_made or caller.id != token_id):
            raise Conflict("The calling token would end with this one. Revoke it with another, such as the server's.")
        if keep_made:
            connection.execute(update(tokens).where(tokens.c.created_by == token_id).values(created_by=caller.id))
        for part in chunks([token_id] if keep_made else list(ending)):
            connection.execute(delete(tokens).where(tokens.c.id.in_(part)))


def _check_standing(connection: Connection, caller: Caller) -> None:
    """Or a request whose body was held back could outlive its token."""
    if caller.id and not _row(connection, "id", caller.id):
        raise Unauthorized("This token has expired or was revoked meanwhile. Ask an administrator for another.")


def _limit(connection: Connection, caller: Caller, project: str | None) -> int | None:
    if caller.project_id is None:
        return None if project is None else records.named(connection, project).id
    if project not in (None, caller.project):
        raise Forbidden(f"This token can make tokens only for the project {caller.project!r}. Leave `project` out.")
    return caller.project_id


def _within_reach(caller: Caller) -> ColumnElement[bool]:
    return true() if caller.project_id is None else tokens.c.project_id == caller.project_id


def _row(connection: Connection, column: str, value: str) -> Record | None:
    row = connection.execute(_BY[column], {"value": value}).first()
    return row if row and (row.expires_at is None or time.time() < row.expires_at) else None


def _digest(secret: bytes) -> str:
    """A fast hash without salt is enough for 256 random bits."""
    return sha256(secret).hexdigest()
