"""Tokens with a role."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from whichnext.shared.api.base import Body, Name

Role = Literal["administrator", "annotator", "predict", "metrics"]


class TokenRequest(Body):
    role: Role
    name: Name | None = Field(default=None, description="What it is for. By default, the annotator or the role.")
    project: str | None = Field(default=None, description="By default, all that the caller's token reaches.")
    annotator: Name | None = Field(default=None, description="The name on every answer given with it.")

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


class TokenInfo(Identity):
    id: str
    created_at: datetime
    created_by: str | None = Field(description="The id of the token that made it; null for the server's own.")


class NewToken(TokenInfo):
    token: str | None = Field(description="It is not stored, so a repeat with the same Idempotency-Key gets null.")


class TokenList(BaseModel):
    items: list[TokenInfo]
