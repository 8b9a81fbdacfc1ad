"""Tokens with a role."""

from typing import Annotated

from fastapi import Path

from whichnext.services.coordinator.access import tokens
from whichnext.services.coordinator.api.bodies import Body, takes
from whichnext.services.coordinator.api.call import ThisCall
from whichnext.services.coordinator.api.routing import Router
from whichnext.shared.api.tokens import Identity, NewToken, TokenList, TokenRequest

top = Router(tags=["tokens"])


@top.get("/whoami")
async def whoami(call: ThisCall) -> Identity:
    """What the request's own token is."""
    return Identity.model_validate(call.caller, from_attributes=True)


@top.post("/tokens", status_code=201, openapi_extra=takes(TokenRequest))
def create_token(call: ThisCall, body: Body) -> NewToken:
    """Keep the `token`: no later answer holds it."""
    return tokens.create(call.backend.db, call.caller, body.parse(TokenRequest), call.receipt(201))


@top.get("/tokens")
def list_tokens(call: ThisCall) -> TokenList:
    """Oldest first. One that has expired is listed until it is revoked."""
    return tokens.every(call.backend.db, call.caller)


@top.delete("/tokens/{id}", status_code=204, openapi_extra=takes())
def revoke_token(token_id: Annotated[str, Path(alias="id")], call: ThisCall, keep_made: bool = False) -> None:
    """From the next request on. So are the tokens that it made, and theirs, unless `keep_made`. Labels stay."""
    tokens.revoke(call.backend.db, call.caller, token_id, call.receipt(204), keep_made=keep_made)
