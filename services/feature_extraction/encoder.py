"""What an encoder is."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

from PIL import Image

from whichnext.services.feature_extraction.streams import Streams
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.extraction import EncoderInfo


class Encoder(Protocol):
    @property
    def info(self) -> EncoderInfo: ...

    def encode(self, image: Image.Image) -> Array:
        """One vector for an upright picture in mode L or RGB. Several threads call this at once."""


@runtime_checkable
class ReadsNames(Protocol):
    def encode_names(self, names: list[str]) -> Array:
        """[len(names), size of the view that reads names]."""


@dataclass(frozen=True)
class Resources:
    weights: Path | None  # the folder that the user named, if any
    cache: Path
    streams: Streams


@dataclass(frozen=True)
class EncoderKind:
    description: str
    load: Callable[[Resources], Encoder]
