"""The detection side of the model-training service."""

import math
import threading
from functools import partial

import numpy as np

from whichnext.services.model_training.particles import drawing, training, windows
from whichnext.services.model_training.particles.detector import Detector
from whichnext.services.model_training.particles.samples import Example
from whichnext.services.model_training.particles.windows import Picture
from whichnext.shared import decoding, metrics
from whichnext.shared.arrays import largest
from whichnext.shared.cache import Recent
from whichnext.shared.contracts.detection import (
    Detected,
    DetectorFit,
    DetectorFitted,
    DetectRequest,
    Prepared,
    PrepareRequest,
    Shapes,
    ShapesRequest,
)
from whichnext.shared.foreground import foreground
from whichnext.shared.store import Store

_DETECTION = metrics.histogram("detection_seconds", "Time to search one image for particles.")
_LARGE_PIXELS = 30_000_000


class DetectionService:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._detectors: Recent[Detector] = Recent(64)
        self._usual, self._large = threading.Semaphore(4), threading.Semaphore(1)  # pictures in memory

    def plan_shapes(self, request: ShapesRequest) -> Shapes:
        return Shapes(values=windows.shapes_for(request.boxes))

    def prepare_picture(self, request: PrepareRequest) -> Prepared:
        with self._room_for(data := self._bytes(request.file)):
            picture = Picture.read(data, request.shapes)
            self._store.put_matrix(request.key, picture.pixels())
        most = max(windows.count(picture.size, shapes) for shapes in request.shapes)
        return Prepared(windows=most, stored_bytes=picture.pixels().nbytes)

    def fit_detector(self, request: DetectorFit) -> DetectorFitted:
        examples = [
            Example(Picture(partial(self._store.map_matrix, one.key), one.size), one.boxes, one.difficult)
            for one in request.pictures
        ]
        detector, held_out = training.train(examples, request.shapes, request.settings, request.seed)
        self._store.put_arrays(request.key, detector.arrays(), {})
        return DetectorFitted(held_out=held_out)

    def detect(self, request: DetectRequest) -> Detected:
        detectors = [self._detector(key) for key in request.detectors.values()]
        with self._room_for(data := self._bytes(request.file)), foreground(), _DETECTION.time():
            picture = Picture.read(data, [request.magnification * one.shapes for one in detectors])
            found, scores = zip(
                *(one.detect(picture, request.threshold, request.magnification) for one in detectors), strict=True
            )
            order = largest(all_scores := np.concatenate(scores), len(all_scores))
            boxes, labels = np.vstack(found)[order], np.repeat(np.arange(len(found)), [*map(len, found)])[order]
            legend = [*zip(request.detectors, request.colours, strict=True)]
            drawn = drawing.drawn(data, picture.size, boxes, labels, legend) if request.draw else None
        return Detected(size=picture.size, boxes=boxes, scores=all_scores[order], labels=labels, drawing=drawn)

    def _room_for(self, data: bytes) -> threading.Semaphore:
        return self._large if math.prod(decoding.upright_size(data)) > _LARGE_PIXELS else self._usual

    def _detector(self, key: str) -> Detector:
        return self._detectors.get(key, lambda: Detector.of(self._store.get_arrays(key)[0]))

    def _bytes(self, file: bytes | str) -> bytes:
        return file if isinstance(file, bytes) else self._store.get(file)
