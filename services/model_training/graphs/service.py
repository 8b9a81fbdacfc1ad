"""Writing a stored model version as one ONNX file."""

import numpy as np
import onnx

from whichnext.services.model_training import training
from whichnext.services.model_training.geometry import Geometry
from whichnext.services.model_training.graphs.heads import HEADS
from whichnext.services.model_training.graphs.placing import place
from whichnext.services.model_training.histograms import Gram, Histograms
from whichnext.services.model_training.learner import Points
from whichnext.services.model_training.model import Model
from whichnext.shared.contracts.graphs import GIVEN, PROBABILITIES, VECTORS, ModelGraphRequest
from whichnext.shared.contracts.wire import Nothing
from whichnext.shared.errors import Conflict
from whichnext.shared.graphs import Builder, Value, declared
from whichnext.shared.store import Store
from whichnext.shared.vector_table import VectorReader, VectorTable

_LARGEST_BYTES = 2**31 - 2**24  # of the constants in one ONNX file


class ModelGraphsService:
    def __init__(self, store: Store) -> None:
        self._store = store

    def write_model_graph(self, request: ModelGraphRequest) -> Nothing:
        model, graph, count = Model.load(self._store, request.model), Builder("head"), "count"
        inputs, opsets = [declared(VECTORS, np.float32, [count, request.table.dimensions])], []
        metadata = dict(request.metadata)
        if request.encoder:
            encoder = onnx.load_model_from_string(self._store.get(request.encoder))
            metadata |= {note.key: note.value for note in encoder.metadata_props}
            graph.nodes += encoder.graph.node
            graph.constants += encoder.graph.initializer
            inputs, opsets = list(encoder.graph.input), [opset for opset in encoder.opset_import if opset.domain]
        result = self._head(graph, model, request.table).cast(np.float32)
        results = {PROBABILITIES: result, GIVEN: _decided(result, model, request.thresholds)}
        if sum(constant.ByteSize() for constant in graph.constants) > _LARGEST_BYTES:
            raise Conflict("This model is larger than the 2 GiB that one ONNX file holds. Train the learner 'auto'.")
        whole = graph.model(inputs, results, [1 if request.encoder else count, len(model.classes)])
        whole.opset_import.extend(opsets)
        _prune(whole.graph)
        onnx.helper.set_model_props(whole, metadata)
        self._store.put(request.key, whole.SerializeToString(), durable=False)
        return Nothing()

    def _head(self, graph: Builder, model: Model, table: VectorTable) -> Value:
        if (head := HEADS.get((model.learner, model.task))) is None:
            built_in = ", ".join(name for name, task in HEADS if task == model.task)
            raise Conflict(f"The learner {model.learner!r} is Python code, not a graph. Train one of: {built_in}.")
        geometry, parameters = Geometry.load(self._store, model.geometry), model.fitted.parameters
        names = None if model.names is None else self._store.map_matrix(model.names)
        inputs = place(graph.value(VECTORS, np.float32), geometry, names, tagged=model.task == "multi")
        if training.SHARES in parameters:
            return inputs.zeros(1) + parameters[training.SHARES]
        reader, rows = VectorReader(self._store), model.fitted.support
        parts = [geometry.place(reader.read(table, rows[part])).features for part in table.chunks(len(rows))]
        features = np.concatenate([np.empty((0, sum(geometry.blocks)), np.float32), *parts])
        whole = (
            Histograms(Gram(reader), table, rows) if all(view.kind == "histogram" for view in geometry.views) else None
        )
        return head(inputs, parameters, Points(features, geometry.own_width, None, None, whole))


def _decided(probabilities: Value, model: Model, thresholds: list[float | None] | None) -> Value:
    """As the coordinator's `verdicts.decided`."""
    graph, scores = probabilities.graph, probabilities.cast(np.float64)
    bars = np.array(thresholds or [None] * len(model.classes), float)
    reached = 1 - scores.like(np.nan_to_num(bars, nan=2)).above(scores)
    if model.task == "multi":
        return reached.cast(bool)
    best = graph.node("ArgMax", [scores + (reached * 4 - 2) * ~np.isnan(bars)], [np.int64], axis=1)[0]
    return graph.node("Equal", [best, graph.ints(*range(len(bars)))], [bool])[0]


def _prune(graph: onnx.GraphProto) -> None:
    """Drop what the learner does not read, as most do not read the landmarks."""
    needed = {output.name for output in graph.output}
    for index in reversed(range(len(graph.node))):
        node = graph.node[index]
        if needed.isdisjoint(node.output):
            del graph.node[index]
        else:
            needed.update(node.input)
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in needed:
            del graph.initializer[index]
