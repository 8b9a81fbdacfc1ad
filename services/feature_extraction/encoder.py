"""What an encoder is."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, cast, runtime_checkable

from PIL import Image

from whichnext.services.feature_extraction.device import Device
from whichnext.services.feature_extraction.streams import Streams
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.extraction import EncoderInfo
from whichnext.shared.options import NoOptions


class Encoder(Protocol):
    @property
    def info(self) -> EncoderInfo: ...

    def encode(self, image: Image.Image) -> Array:
        """One vector for an upright picture in mode L or RGB. Several threads call this at once."""


class Batches(Protocol):
    def start(self, image: Image.Image) -> Callable[[], Array]:
        """Hands the picture to a device, and gives what to call for its vector."""


def started(encoder: Encoder, image: Image.Image) -> Callable[[], Array]:
    """While a device works on this picture, the caller can decode the next."""
    if hasattr(encoder, "start"):
        return cast(Batches, encoder).start(image)
    vector = encoder.encode(image)
    return lambda: vector


@runtime_checkable
class ReadsNames(Protocol):
    def encode_names(self, names: list[str]) -> Array:
        """[len(names), size of the view that reads names]."""


@dataclass(frozen=True)
class Resources:
    weights: Path | None  # the folder that the user named, if any
    cache: Path
    streams: Streams
    options: Any = field(default_factory=NoOptions)  # of the kind's own class
    file: Path | None = None  # the one that the options name, where this process can read it
    fitted: dict[str, Array] | None = None  # None until there is a pool to fit on
    device: Device = field(default_factory=Device)
    precision: str | None = None  # what the kind's `precision` gave
    names_soon: bool = False  # class names are about to be read


@dataclass(frozen=True)
class Fitting:
    """How an encoder learns from unlabelled pictures. Both steps also take its options."""

    rows: Callable[[Image.Image, Any], Array]  # what one picture contributes; perhaps nothing
    fit: Callable[[list[Array], Any], dict[str, Array]]


@dataclass(frozen=True)
class EncoderKind:
    description: str
    load: Callable[[Resources], Encoder]
    options: type[NoOptions] = NoOptions
    file: Callable[[Any], str | None] = lambda _: None  # the path that these options name, if any
    fitting: Fitting | None = None
    # Of a kind that can use a GPU: from its options, the device, and the precision that the pool has if any.
    precision: Callable[[Any, Device, str | None], str | None] | None = None
