"""A compiled tower, made fit to leave this machine."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from whichnext.services.feature_extraction.vit.graph import GRAPH_FILE, INPUT, MICROSOFT
from whichnext.services.feature_extraction.vit.tower import SIDE
from whichnext.shared.arrays import Array
from whichnext.shared.graphs import Builder, Value, declared

_WEIGHTS_ZERO = {"DynamicQuantizeMatMul": 3, "MatMulIntegerToFloat": 5}  # which input is the zero of the weights


def applied(pictures: Value, folder: Path, size: int, *, portable: bool) -> Value:
    """[count, SIDE, SIDE, 3] to [count, size], one picture at a time, as the service encodes them."""
    tower, outer = onnx.load(folder / GRAPH_FILE).graph, pictures.graph
    inner = Builder(f"tower{len(outer.nodes)}")
    arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in tower.initializer}
    values = {INPUT: inner.value(f"picture{len(outer.nodes)}", np.float32), "": inner.value("", np.float32)}
    for node in tower.node:
        inputs = [values[name] if name in values else arrays[name] for name in node.input]
        settings = {setting.name: helper.get_attribute_value(setting) for setting in node.attribute}
        if portable and node.domain == MICROSOFT:
            results = [_standard(node.op_type, inputs, settings)]
        else:
            if node.op_type in _WEIGHTS_ZERO and node.input[1] in arrays:
                for position in (1, _WEIGHTS_ZERO[node.op_type]):
                    inputs[position] = _unsigned(arrays[node.input[position]])
            given = [value if isinstance(value, Value) else inner.constant(value, value.dtype) for value in inputs]
            results = inner.node(node.op_type, given, [np.float32] * len(node.output), domain=node.domain, **settings)
        values.update(zip(node.output, results, strict=True))
    vector = values[tower.output[0].name].reshape(size)
    ends = [declared(values[INPUT].name, np.float32, [SIDE, SIDE, 3])], [declared(vector.name, np.float32, [size])]
    body = helper.make_graph(inner.nodes, folder.name, *ends, inner.constants)
    return pictures.op("Scan", body=body, num_scan_inputs=1)


def _unsigned(weights: Array) -> Array:
    """The same products, but these never overflow on x86 processors without VNNI."""
    return np.asarray(weights.astype(np.int16) + 128, np.uint8)


def _standard(kind: str, inputs: list[Any], settings: dict[str, Any]) -> Value:
    """For one of onnxruntime's own operators. Weights stay in int8, but nothing is rounded at run time."""
    first: Value = inputs[0]
    if kind == "DynamicQuantizeMatMul":
        weights, scales, *zero_and_bias = inputs[1:]
        product: Value = first @ (_float(weights, first) * scales)
        return product.op("Add", zero_and_bias[1]) if zero_and_bias else product
    if kind == "MatMulIntegerToFloat":
        weights, scale, scales, zero, _, bias = inputs[1:]
        centred = _float(first, first) - first.like(zero)
        product = centred @ (first.like(weights) * first.like(scale * scales))
        return product + first.like(bias)
    if kind == "FusedMatMul":
        if not isinstance(inputs[1], Value):
            return first @ first.like(inputs[1].T)
        return first @ inputs[1].op("Einsum", equation="...ij->...ji")
    if kind in ("Gelu", "FastGelu"):
        return first.op("Gelu", approximate="tanh" if kind == "FastGelu" else "none")
    assert kind == "MultiHeadAttention"
    query, key, value = (tokens.reshape(0, 0, settings["num_heads"], -1) for tokens in inputs)
    width = query.graph.node("Shape", [query], [np.int64], start=3)[0].cast(np.float32)
    scores = query.op("Transpose", perm=[0, 2, 1, 3]) @ key.op("Transpose", perm=[0, 2, 3, 1]) / width.op("Sqrt")
    mixed: Value = scores.op("Softmax") @ value.op("Transpose", perm=[0, 2, 1, 3])
    return mixed.op("Transpose", perm=[0, 2, 1, 3]).reshape(0, 0, -1)


def _float(given: Value | Array, beside: Value) -> Value:
    """The types of a tower's own values are not tracked, so those are cast whatever they claim."""
    return given.op("Cast", to=onnx.TensorProto.FLOAT) if isinstance(given, Value) else beside.like(given)
