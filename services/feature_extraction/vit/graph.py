"""Writing an ONNX graph whose weights stream to a file beside it, and opening one."""

import io
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from whichnext.shared.arrays import Array
from whichnext.shared.errors import Unavailable

GRAPH_FILE = "graph.onnx"
WEIGHTS_FILE = "weights.bin"
INPUT = "input"
MICROSOFT = "com.microsoft"

Session: TypeAlias = onnxruntime.InferenceSession

_CUDA = "CUDAExecutionProvider"
_PAGE = 65536  # onnxruntime maps a tensor only from an offset that every platform can map


class Graph:
    def __init__(self, weights: BinaryIO) -> None:
        self._weights = weights
        self._nodes: list[Any] = []
        self._tensors: list[TensorProto] = []

    def op(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        """Add a node with one output. An array among the inputs becomes a constant."""
        return self.ops(kind, 1, *inputs, **attributes)[0]

    def ops(self, kind: str, outputs: int, *inputs: str | Array, **attributes: Any) -> list[str]:
        names = [f"{kind}_{len(self._nodes)}_{index}" for index in range(outputs)]
        sources = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self._nodes.append(helper.make_node(kind, sources, names, **attributes))
        return names

    def serialize(self, input_shape: tuple[int, ...], outputs: list[str]) -> bytes:
        graph = helper.make_graph(
            self._nodes,
            "tower",
            [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, input_shape)],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self._tensors,
        )
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid(MICROSOFT, 1)]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString())

    def _constant(self, value: Array) -> str:
        name = f"constant_{len(self._tensors)}"
        value = value.astype(np.float32) if value.dtype == np.float64 else value
        if value.nbytes < _PAGE:
            self._tensors.append(numpy_helper.from_array(value, name))
            return name
        offset = self._weights.seek(-self._weights.tell() % _PAGE, 1)
        self._weights.write(np.ascontiguousarray(value).data)
        tensor = TensorProto(
            name=name,
            dims=value.shape,
            data_type=helper.np_dtype_to_tensor_dtype(value.dtype),
            data_location=TensorProto.EXTERNAL,
        )
        for key, text in (("location", WEIGHTS_FILE), ("offset", offset), ("length", value.nbytes)):
            tensor.external_data.add(key=key, value=str(text))
        self._tensors.append(tensor)
        return name


def session_options() -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    if _int8_saturates():
        # This cures it, but it also halves the speed of processors that need no cure.
        options.add_session_config_entry("session.x64quantprecision", "1")
    return options


def open_session(folder: Path, *, brief: bool = False) -> Session:
    """A single-threaded session that any number of threads may run at once.

    A `brief` one leaves the weights in their mapped file: quick to open, and slower to run.
    """
    options = session_options()
    if brief:
        options.add_session_config_entry("session.disable_prepacking", "1")
    return Session(str(folder / GRAPH_FILE), options, providers=["CPUExecutionProvider"])


def cuda_session(model: str | bytes) -> Session:
    """Where CUDA fails, onnxruntime itself would go on with the CPU, when it loads and again when it runs."""
    if _CUDA not in onnxruntime.get_available_providers():
        raise Unavailable("onnxruntime-gpu is not installed in place of onnxruntime.")
    _preload()
    session = Session(model, session_options(), providers=[_CUDA, "CPUExecutionProvider"])
    if _CUDA not in session.get_providers():
        raise Unavailable("onnxruntime-gpu cannot load CUDA or cuDNN. Install onnxruntime-gpu[cuda,cudnn].")
    session.disable_fallback()
    return session


@cache
def _preload() -> None:
    """The libraries from NVIDIA's wheels, which are not on the search path."""
    onnxruntime.preload_dlls()


@cache
def _int8_saturates() -> bool:
    """Whether pairs of int8 products overflow here, as on x86 processors without VNNI."""
    graph, size = Graph(io.BytesIO()), 64
    weight, scale = np.full((size, size), 127, np.int8), np.array(1 / 127)
    product = graph.op("DynamicQuantizeMatMul", INPUT, weight, scale, domain=MICROSOFT)
    session = Session(graph.serialize((size, size), [product]), providers=["CPUExecutionProvider"])
    return not np.allclose(session.run(None, {INPUT: np.ones((size, size), np.float32)})[0], size, rtol=0.01)
