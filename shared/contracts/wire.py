"""Messages between services, and their binary form: MessagePack, with arrays as .npy."""

import io
from typing import Annotated, Any, Literal, Self

import msgpack
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, GetPydanticSchema, JsonValue
from pydantic_core.core_schema import no_info_plain_validator_function

from whichnext.shared.arrays import Array


def _array(value: object) -> Array:
    if not isinstance(value, np.ndarray):
        raise ValueError("must be an array")
    return value


_ARRAY, _LONG_INTEGER = 1, 2

Options = Annotated[dict[str, JsonValue], Field(fail_fast=True)]
Task = Literal["single", "multi"]
BOTH_TASKS: tuple[Task, ...] = ("single", "multi")
WireArray = Annotated[Array, GetPydanticSchema(lambda *_: no_info_plain_validator_function(_array))]


class Wire(BaseModel):
    model_config = ConfigDict(frozen=True)

    def pack(self) -> bytes:
        return bytes(msgpack.packb(self.model_dump(), default=_extension))

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        return cls.model_validate(msgpack.unpackb(data, ext_hook=_extended))


class Nothing(Wire):
    """The request of a call that takes no argument."""


class Member(Wire):
    """One entry of a registry."""

    name: str
    description: str
    tasks: tuple[Task, ...] = BOTH_TASKS


class Catalog(Wire):
    items: list[Member]
    device: str | None = Field(default=None, exclude_if=lambda device: device is None)  # that encoders run on


def _extension(value: Array | int) -> Any:
    """For what MessagePack lacks. Options are the user's, and may hold any integer."""
    if isinstance(value, int):
        return msgpack.ExtType(_LONG_INTEGER, str(value).encode())
    buffer = io.BytesIO()
    np.save(buffer, value, allow_pickle=False)
    return msgpack.ExtType(_ARRAY, buffer.getvalue())


def _extended(code: int, data: bytes) -> Any:
    return int(data) if code == _LONG_INTEGER else np.load(io.BytesIO(data), allow_pickle=False)
