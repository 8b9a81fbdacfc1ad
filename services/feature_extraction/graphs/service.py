"""Writing an encoder, with its crop, tiles and fusion, as one graph."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from onnx import helper

from whichnext.services.feature_extraction import framing
from whichnext.services.feature_extraction.encoder import Resources
from whichnext.services.feature_extraction.fusion import Fusion
from whichnext.services.feature_extraction.graphs import pixels, towers
from whichnext.services.feature_extraction.parts import Part, parts_of
from whichnext.services.feature_extraction.streams import Streams
from whichnext.services.feature_extraction.vit.encoders import VisionEncoder
from whichnext.services.feature_extraction.vit.graph import MICROSOFT
from whichnext.services.feature_extraction.vit.tower import SIDE
from whichnext.shared.contracts.extraction import EncoderInfo
from whichnext.shared.contracts.graphs import PIXELS, VECTORS, EncoderGraphRequest
from whichnext.shared.errors import Conflict
from whichnext.shared.graphs import Builder, declared, joined
from whichnext.shared.store import Store

_NO_GRAPH = {
    "fisher": "finds SIFT points with OpenCV, for which ONNX has no operators",
    "objects": "runs a detector of its own, which is not copied into an export",
}


class EncoderGraphsService:
    def __init__(self, store: Store, cache: Path, weights: Path | None = None) -> None:
        self._store = store
        self._resources = Resources(weights, cache, Streams())

    def write_encoder_graph(self, request: EncoderGraphRequest) -> EncoderInfo:
        encoders, frame = [*map(self._encoder, parts_of(request.encoder).values())], request.encoder.framing
        graph = Builder("encoder")
        whole = pixels.shrunk(graph.value(PIXELS, np.uint8), framing.decoded_side(frame))
        if frame.crop:
            whole = pixels.part(whole, *frame.crop)
        pictures = [whole, *(pixels.part(whole, *box) for box in framing.tile_boxes(frame))]
        rows = joined(
            [
                towers.applied(
                    joined([pixels.resized(picture, SIDE, encoder.resample) for picture in pictures], 0),
                    encoder.folder,
                    encoder.info.dimensions,
                    portable=request.portable,
                )
                for encoder in encoders
            ]
        )
        if frame.tiles:
            rows = joined([rows.slice(0, 1, 0), rows.slice(1, len(pictures), 0).sum(0) / (len(pictures) - 1)])
        info = framing.Framed(Fusion([*encoders]), frame).info
        inputs, stored = [declared(PIXELS, np.uint8, ["height", "width", 3])], rows.cast(np.float16).cast(np.float32)
        model = graph.model(inputs, {VECTORS: stored}, [1, info.dimensions])
        helper.set_model_props(model, {"draft_side": str(framing.decoded_side(frame))})
        if not request.portable:
            model.opset_import.append(helper.make_opsetid(MICROSOFT, 1))
        self._store.put(request.key, model.SerializeToString(), durable=False)
        return info

    def _encoder(self, part: Part) -> VisionEncoder:
        if not (part.name in _NO_GRAPH or part.path or part.kind.fitting):
            encoder = part.kind.load(replace(self._resources, options=part.options))
            if isinstance(encoder, VisionEncoder):
                return encoder
        raise Conflict(
            f"The encoder {part.name!r} {_NO_GRAPH.get(part.name, 'is Python code, not a graph')}. "
            "With `input=vectors` the file takes that encoder's vectors in place of pixels."
        )
