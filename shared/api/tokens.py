"""Tokens with a role."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from whichnext.shared import limits
from whichnext.shared.api.base import Body, Name

Role = Literal["administrator", "annotator", "predict", "metrics"]


class TokenRequest(Body):
    role: Role
    name: Name | None = Field(default=None, description="What it is for. By default, the annotator or the role.")
    project: str | None = Field(default=None, description="By default, all that the caller's token reaches.")
    annotator: Name | None = Field(default=None, description="The name on every answer given with it.")
    expires_in: float | None = Field(
        default=None, gt=0, le=limits.TOKEN_SECONDS, description="Seconds. It never outlasts the token that makes it."
    )

    @model_validator(mode="after")
    def _names_an_annotator(self) -> Self:
        if (self.role == "annotator") != (self.annotator is not None):
            raise ValueError("give `annotator` with the role annotator, and with no other")
        return self


class Identity(BaseModel):
    id: str | None = Field(description="Null for the server's own token.")
    name: str
    role: Role
    project: str | None = Field(description="Null for all projects.")
    annotator: str | None
    expires_at: datetime | None = Field(default=None, description="Null if it lasts until it is revoked.")


class TokenInfo(Identity):
    id: str
    created_at: datetime
    created_by: str | None = Field(description="The id of the token that it ends with; null for the server's own.")


class NewToken(TokenInfo):
    token: str | None = Field(description="It is not stored, so a repeat with the same Idempotency-Key gets null.")


class TokenList(BaseModel):
    items: list[TokenInfo]
