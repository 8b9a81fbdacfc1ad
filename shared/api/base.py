"""What request bodies have in common."""

import re
import unicodedata
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, WithJsonSchema, model_validator

from whichnext.shared import limits

T = TypeVar("T")

_MOST_FIELDS = 100
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")


class Body(BaseModel):
    """A misspelt field is an error, never ignored."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _few_fields(cls, given: object) -> object:
        """Each unknown field would become an error, a hundred times its size."""
        if isinstance(given, dict) and len(given) > _MOST_FIELDS:
            raise ValueError(f"it has {len(given):,} fields, and can have only: {', '.join(cls.model_fields)}")
        return given


def optional() -> Any:
    """A field that is left out of the JSON while it is None."""
    return Field(default=None, exclude_if=lambda value: value is None)


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text)


def folded(name: str) -> str:
    """Equal for names that a person would read as the same."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def id_problem(image_id: str) -> str | None:
    if not image_id or len(image_id) > limits.ID_LENGTH:
        return f"An id must have 1 to {limits.ID_LENGTH:,} characters. Give the image another."
    if _UNPRINTABLE.search(image_id):
        return "An id must be valid Unicode without control characters. Give the image another."
    if len(image_id.encode()) > limits.ID_BYTES:
        return f"An id must have at most {limits.ID_BYTES:,} bytes as UTF-8. Give the image another."
    return None


def _name(text: str) -> str:
    name = unicodedata.normalize("NFC", text).strip()
    if not 0 < len(name) <= limits.NAME_LENGTH or _UNPRINTABLE.search(name):
        raise ValueError(f"a name must have 1 to {limits.NAME_LENGTH} characters, and no control characters")
    return name


Name = Annotated[
    str, AfterValidator(_name), WithJsonSchema({"type": "string", "minLength": 1, "maxLength": limits.NAME_LENGTH})
]
# Every list and mapping in a request stops at its first fault, or a body of a million faults would fill the memory.
Many = Annotated[list[T], Field(fail_fast=True)]
Items = Annotated[Many[T], Field(max_length=limits.ITEMS_PER_REQUEST)]
