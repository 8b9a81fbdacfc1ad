"""A model version as one ONNX file: feature extraction writes its first half, and model training completes it."""

from typing import Protocol

from whichnext.shared.contracts.extraction import EncoderChoice, EncoderInfo
from whichnext.shared.contracts.wire import Nothing, Wire
from whichnext.shared.http.replicas import LOADING, SCORING, ServiceClient
from whichnext.shared.vector_table import VectorTable

PIXELS = "pixels"  # uint8 [height, width, 3]
VECTORS = "vectors"  # float32 [count, dimensions]
PROBABILITIES = "probabilities"  # float32 [count, classes]
GIVEN = "given"  # bool [count, classes]: the class or the tags that /predict names


class EncoderGraphRequest(Wire):
    key: str  # where to store it
    encoder: EncoderChoice
    portable: bool  # standard operators only, at the cost of agreement


class ModelGraphRequest(Wire):
    key: str  # where to store it
    model: str
    table: VectorTable
    encoder: str | None  # key of the graph to put in front
    thresholds: list[float | None] | None  # the version's, for each class
    metadata: dict[str, str]


class EncoderGraphs(Protocol):
    def write_encoder_graph(self, request: EncoderGraphRequest) -> EncoderInfo:
        """From PIXELS to VECTORS. Refuses an encoder that is no graph."""


class ModelGraphs(Protocol):
    def write_model_graph(self, request: ModelGraphRequest) -> Nothing:
        """From VECTORS, or the encoder's input, to PROBABILITIES and GIVEN. Refuses a learner that is no graph."""


class EncoderGraphsClient(ServiceClient):
    def write_encoder_graph(self, request: EncoderGraphRequest) -> EncoderInfo:
        return self.call("write_encoder_graph", request, EncoderInfo, LOADING)


class ModelGraphsClient(ServiceClient):
    def write_model_graph(self, request: ModelGraphRequest) -> Nothing:
        return self.call("write_model_graph", request, Nothing, SCORING, request.model)
