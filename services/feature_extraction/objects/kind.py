"""The `objects` encoder: its options, and which detector they stand for."""

from importlib.util import find_spec
from typing import Self

from pydantic import Field, field_validator, model_validator

from whichnext.services.feature_extraction.device import Device
from whichnext.services.feature_extraction.encoder import Encoder, EncoderKind, Resources
from whichnext.services.feature_extraction.objects.yolo import Yolo
from whichnext.services.feature_extraction.precision import FLOAT, PrecisionOptions
from whichnext.services.feature_extraction.vit.weights import CHECKPOINT, Source

DETR = Source(
    "detr-resnet-50",
    "facebook/detr-resnet-50",
    "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "830f5e2eeaad",
    {CHECKPOINT: "f0a291af", "config.json": "58c7a21e"},
)
DETR_SIDE = 480


class ObjectsOptions(PrecisionOptions):
    detector: str = Field(default=DETR.repository, max_length=4096)  # or the path of a YOLO ONNX file
    side: int | None = Field(default=None, ge=64, le=1280, multiple_of=32)  # of the detector's input, in pixels
    names: tuple[str, ...] | None = None  # of a file's classes, in place of those in its metadata

    @property
    def path(self) -> str | None:
        return None if self.detector == DETR.repository else self.detector

    @field_validator("names", mode="before")
    @classmethod
    def _split(cls, names: object) -> object:
        return [name.strip() for name in names.split(",")] if isinstance(names, str) else names

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        export = "`yolo export model=yolo11n.pt format=onnx`"
        if self.path is not None and not self.path.lower().endswith(".onnx"):
            raise ValueError(f"`detector` is {DETR.repository} or the path of an .onnx file, as {export} writes it")
        if self.path is None and self.names:
            raise ValueError("`names` is for an .onnx file")
        if self.path is None and not find_spec("torch"):
            raise ValueError(
                f"{DETR.repository} needs torch. Install whichnext[torch], or set `detector` to a YOLO .onnx file"
            )
        return self


def _load(resources: Resources) -> Encoder:
    options: ObjectsOptions = resources.options
    if resources.file:
        return Yolo(resources.file.read_bytes(), options.detector, options.side, options.names)
    from whichnext.services.feature_extraction.objects.detr import Detr  # torch is optional, and slow to import

    return Detr(DETR, resources, options.side or DETR_SIDE)


def _precision(options: ObjectsOptions, _device: Device, kept: str | None) -> str | None:
    """None leaves it to DETR, which picks by the processor."""
    if options.path:
        return None
    return FLOAT if options.precision == "float" else kept


OBJECTS = EncoderKind(
    "The highest score of each kind of object, from DETR (167 MB, needs the torch extra) or your YOLO ONNX file.",
    _load,
    ObjectsOptions,
    file=lambda options: options.path,
    precision=_precision,
)
