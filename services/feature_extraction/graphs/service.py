"""Writing an encoder, with its crop, tiles and fusion, as one graph."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from whichnext.services.feature_extraction import framing
from whichnext.services.feature_extraction.encoder import Resources
from whichnext.services.feature_extraction.fusion import Fusion
from whichnext.services.feature_extraction.graphs import detectors, pixels, towers
from whichnext.services.feature_extraction.objects.yolo import Yolo
from whichnext.services.feature_extraction.parts import Part, parts_of
from whichnext.services.feature_extraction.streams import Streams
from whichnext.services.feature_extraction.vit.encoders import VisionEncoder
from whichnext.services.feature_extraction.vit.graph import MICROSOFT
from whichnext.services.feature_extraction.vit.tower import SIDE
from whichnext.shared.contracts.extraction import HUB_PREFIX, EncoderInfo
from whichnext.shared.contracts.graphs import PIXELS, VECTORS, EncoderGraphRequest
from whichnext.shared.errors import Conflict
from whichnext.shared.graphs import Builder, declared, joined
from whichnext.shared.store import Store

_NO_GRAPH = {
    "fisher": "finds SIFT points with OpenCV, for which ONNX has no operators",
    "objects": "runs DETR in torch; only with a YOLO file as its `detector` is it a graph",
}


class EncoderGraphsService:
    def __init__(self, store: Store, cache: Path, weights: Path | None = None) -> None:
        self._store = store
        self._resources = Resources(weights, cache, Streams())

    def write_encoder_graph(self, request: EncoderGraphRequest) -> EncoderInfo:
        parts, frame, graph = parts_of(request.encoder).values(), request.encoder.framing, Builder("encoder")
        encoders, notes = [*map(self._encoder, parts)], {"draft_side": str(framing.decoded_side(frame))}
        whole = pixels.shrunk(graph.value(PIXELS, np.uint8), framing.decoded_side(frame))
        if frame.crop:
            whole = pixels.part(whole, *frame.crop)
        pictures = [whole, *(pixels.part(whole, *box) for box in framing.tile_boxes(frame))]
        own, tiles = [], []
        for encoder, file in encoders:
            if isinstance(encoder, Yolo):
                detector = onnx.load_model_from_string(Path(file or "").read_bytes())
                notes |= {f"detector_{n.key}": n.value for n in detector.metadata_props if n.key == "license"}
                own.append(detectors.applied(pictures, encoder, detector).op("ReduceMax", graph.ints(0)))
                continue
            squares = joined([pixels.resized(picture, SIDE, encoder.resample) for picture in pictures], 0)
            rows = towers.applied(squares, encoder.folder, encoder.info.dimensions, portable=request.portable)
            own.append(rows.slice(0, 1, 0))
            if frame.tiles:
                tiles.append(rows.slice(1, len(pictures), 0).sum(0) / (len(pictures) - 1))
        info = framing.Framed(Fusion([encoder for encoder, _ in encoders]), frame).info
        inputs, stored = (
            [declared(PIXELS, np.uint8, ["height", "width", 3])],
            joined(own + tiles).cast(np.float16).cast(np.float32),
        )
        model = graph.model(inputs, {VECTORS: stored}, [1, info.dimensions])
        helper.set_model_props(model, notes)
        if not request.portable:
            model.opset_import.append(helper.make_opsetid(MICROSOFT, 1))
        self._store.put(request.key, model.SerializeToString(), durable=False)
        return info

    def _encoder(self, part: Part) -> tuple[VisionEncoder | Yolo, Path | None]:
        if not (part.kind.fitting or part.name.startswith(HUB_PREFIX)):
            file = part.file_among(self._resources.weights) or (
                self._store.local(part.key) if part.path and part.key else None
            )
            if file or part.name not in _NO_GRAPH:
                precision = part.precision(self._resources.device)
                encoder = part.kind.load(replace(self._resources, options=part.options, file=file, precision=precision))
                if isinstance(encoder, VisionEncoder | Yolo):
                    return encoder, file
        raise Conflict(
            f"The encoder {part.name!r} {_NO_GRAPH.get(part.name, 'is Python code, not a graph')}. "
            "With `input=vectors` the file takes that encoder's vectors in place of pixels."
        )
