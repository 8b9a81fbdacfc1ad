"""Particle detection: images with boxes to a detector; a detector and an image to boxes."""

from typing import Protocol

from whichnext.shared.api.detection import DetectorSettings, Quality
from whichnext.shared.contracts.wire import Wire, WireArray
from whichnext.shared.http.replicas import SCORING, TRAINING, ServiceClient

SMALLEST = 5  # pixels: the square root of the least area that a detector can learn from


class ShapesRequest(Wire):
    boxes: WireArray  # [N, 4] of one label: left, top, right, bottom


class Shapes(Wire):
    values: WireArray  # [levels, 2]: the widths and heights to look for, smallest first


class PrepareRequest(Wire):
    key: str  # where to store the pixels
    file: bytes | str  # its bytes, or its key
    shapes: list[WireArray]  # of every label


class Prepared(Wire):
    windows: int  # for the label that has most
    stored_bytes: int


class BoxedPicture(Wire):
    key: str  # of prepared pixels
    size: tuple[int, int]
    boxes: WireArray
    difficult: WireArray


class DetectorFit(Wire):
    key: str  # where to store it
    pictures: list[BoxedPicture]
    shapes: WireArray
    settings: DetectorSettings
    seed: int


class DetectorFitted(Wire):
    held_out: Quality | None


class DetectRequest(Wire):
    file: bytes | str
    detectors: dict[str, str]  # label to key
    colours: list[int]  # for each, its place among all of the version's labels
    threshold: float
    magnification: float
    draw: bool


class Detected(Wire):
    size: tuple[int, int]
    boxes: WireArray  # best first
    scores: WireArray
    labels: WireArray  # positions in the request's `detectors`
    drawing: bytes | None


class Detection(Protocol):
    """A file that cannot be used raises `Invalid`."""

    def plan_shapes(self, request: ShapesRequest) -> Shapes: ...

    def prepare_picture(self, request: PrepareRequest) -> Prepared: ...

    def fit_detector(self, request: DetectorFit) -> DetectorFitted: ...

    def detect(self, request: DetectRequest) -> Detected: ...


class DetectionClient(ServiceClient):
    def plan_shapes(self, request: ShapesRequest) -> Shapes:
        return self.call("plan_shapes", request, Shapes, SCORING)

    def prepare_picture(self, request: PrepareRequest) -> Prepared:
        return self.call("prepare_picture", request, Prepared, SCORING)

    def fit_detector(self, request: DetectorFit) -> DetectorFitted:
        return self.call("fit_detector", request, DetectorFitted, TRAINING, request.key)

    def detect(self, request: DetectRequest) -> Detected:
        return self.call("detect", request, Detected, SCORING)
