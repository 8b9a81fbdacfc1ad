"""Tiny ONNX detectors whose boxes are known."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

NAMES = ["couch", "tv", "car"]


def model(nodes, constants, metadata, shape=(1, 3, 32, 32), kind=TensorProto.FLOAT):
    graph = helper.make_graph(
        nodes,
        "detector",
        [helper.make_tensor_value_info("images", kind, shape)],
        [helper.make_tensor_value_info("output0", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    made = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
    helper.set_model_props(made, {key: str(value) for key, value in metadata.items() if value is not None})
    return made


def fixed(output, names=NAMES, shape=(1, 3, 32, 32), kind=TensorProto.FLOAT, **metadata):
    """It gives `output` for any picture."""
    nodes = [helper.make_node("Identity", ["boxes"], ["output0"])]
    named = {"names": names and dict(enumerate(names)), **metadata}
    return model(nodes, {"boxes": np.array([output], np.float32)}, named, shape, kind)


def colour_detector(names=NAMES, gain=1.0):
    """A file's bytes. Each of 16 cells is a box, and its mean red, green and blue are the three classes' scores."""
    nodes = [
        helper.make_node("AveragePool", ["images"], ["cells"], kernel_shape=[8, 8], strides=[8, 8]),
        helper.make_node("Reshape", ["cells", "shape"], ["colours"]),
        helper.make_node("Mul", ["colours", "gain"], ["scores"]),
        helper.make_node("Concat", ["boxes", "scores"], ["output0"], axis=1),
    ]
    constants = {
        "shape": np.array([1, 3, 16]),
        "gain": np.array(gain, np.float32),
        "boxes": np.full((1, 4, 16), 8, np.float32),
    }
    return model(nodes, constants, {"names": dict(enumerate(names)), "task": "detect"}).SerializeToString()
