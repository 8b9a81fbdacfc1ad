"""A user's YOLO file inside the graph, between our letterbox and our reading of its boxes."""

import numpy as np
import onnx
from onnx import compose, helper, version_converter

from whichnext.services.feature_extraction.graphs import pixels
from whichnext.services.feature_extraction.objects import yolo
from whichnext.services.feature_extraction.objects.yolo import Yolo
from whichnext.shared.errors import Conflict
from whichnext.shared.graphs import OPSET, Builder, Value, declared, joined

_ONE = 2048  # OpenCV's filter is in fixed-point numbers of this unit
_LUMA = np.array([19595, 38470, 7471]) / 65536  # as Pillow weighs red, green and blue


def applied(pictures: list[Value], detector: Yolo, file: onnx.ModelProto) -> Value:
    """To [len(pictures), objects] scores."""
    inner, classes, shape = Builder("detector"), detector.info.dimensions, detector.shape
    network = _in_our_opset(file).graph
    inner.constants += network.initializer
    constants = {tensor.name for tensor in network.initializer}
    batch = inner.value("boxed", np.float32).op("Expand", inner.ints(*shape)).cast(detector.type)
    given = next(value.name for value in network.input if value.name not in constants)
    inner.nodes += [helper.make_node("Identity", [batch.name], [given]), *network.node]
    output = inner.node(
        "Cast", [inner.value(network.output[0].name, np.float32)], [np.float32], to=onnx.TensorProto.FLOAT
    )[0]
    scores = _read(output.op("Gather", inner.constant(0, np.int64)), detector).clip(0, 1).reshape(classes)
    ends = [declared("boxed", np.float32, shape[1:])], [declared(scores.name, np.float32, [classes])]
    body = helper.make_graph(inner.nodes, "detector", *ends, inner.constants)
    boxed = joined([letterbox(picture, *shape[1:]) for picture in pictures], 0)
    return boxed.op("Scan", body=body, num_scan_inputs=1)


def letterbox(picture: Value, channels: int, height: int, width: int) -> Value:
    """As `yolo.letterbox`, to [1, channels, height, width]."""
    if channels == 1:
        picture = ((picture * _LUMA[:, None, None]).sum(0) + 0.5).op("Floor")
    graph, old = picture.graph, pixels.sides_of(picture).cast(np.float64)
    room = old.like(np.array([height, width], float))
    new = (old * (room / old).op("ReduceMin")).op("Round").op("Max", 1)
    across = _taps(picture, 2, old.slice(1, 2, 0), new.slice(1, 2, 0))
    wide = ((across[0] + across[1]) / 16).op("Floor")
    # OpenCV drops low bits after each product.
    down = [(tap / 65536).op("Floor") for tap in _taps(wide, 1, old.slice(0, 1, 0), new.slice(0, 1, 0))]
    scaled = ((down[0] + down[1] + 2) / 4).op("Floor").cast(np.float32)
    spare = (room - new).cast(np.int64)
    pads = joined([graph.ints(0), spare / 2, graph.ints(0), spare - spare / 2], 0)
    return (scaled.op("Pad", pads, yolo.PADDING) / 255).reshape(1, channels, height, width)


def _taps(picture: Value, axis: int, old: Value, new: Value) -> list[Value]:
    """The two weighted neighbours of each new pixel along one axis."""
    steps = new.like(0).op("Range", new.op("Squeeze"), 1)
    place = ((steps + 0.5) * (old / new) - 0.5).cast(np.float32).cast(np.float64)
    first = place.op("Floor")
    share = ((place - first) * _ONE).op("Round").reshape(-1, *[1] * (2 - axis))
    indices = ((first + offset).op("Max", 0).op("Min", old - 1).cast(np.int64) for offset in (0, 1))
    return [
        picture.op("Gather", index, axis=axis) * weight
        for index, weight in zip(indices, (_ONE - share, share), strict=True)
    ]


def _read(output: Value, detector: Yolo) -> Value:
    graph, classes = output.graph, detector.info.dimensions
    if detector.read is yolo.of_candidates:
        return output.slice(4, 4 + classes, 0).op("ReduceMax", graph.ints(1))
    if detector.read is yolo.of_candidates_with_confidence:
        return (output.slice(4, 5) * output.slice(5, 5 + classes)).op("ReduceMax", graph.ints(0))
    same = output.like(0.5).above((output.slice(5, 6) - np.arange(classes, dtype=np.float32)).op("Abs"))
    return (same * output.slice(4, 5)).op("ReduceMax", graph.ints(0))


def _in_our_opset(file: onnx.ModelProto) -> onnx.ModelProto:
    try:
        if file.functions or any(node.domain for node in file.graph.node):
            raise RuntimeError("it has operators of its own")
        return compose.add_prefix(version_converter.convert_version(file, OPSET), "yolo.")
    except (RuntimeError, version_converter.ConvertError) as error:
        raise Conflict(
            f"The detector cannot be written in opset {OPSET} ({error}). "
            f"Export it with opset={OPSET}, or use `input=vectors`."
        ) from None
