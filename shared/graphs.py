"""Writing an ONNX graph as arithmetic on its values, in standard operators."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

from whichnext.shared.arrays import TINY, Array

OPSET = 20
IR_VERSION = 9

Operand: TypeAlias = "Value | Array | float"
Shape = Sequence[int | str]


class Builder:
    def __init__(self, prefix: str) -> None:
        """Every name starts with `prefix`, so that the graphs of two builders can be joined."""
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._prefix = prefix

    def value(self, name: str, dtype: DTypeLike) -> "Value":
        return Value(self, name, np.dtype(dtype))

    def constant(self, array: Array | float, dtype: DTypeLike) -> "Value":
        """A narrower array is stored as it is, and widened when the graph is loaded."""
        given = np.asarray(array)
        stored = given if given.ndim and given.itemsize < np.dtype(dtype).itemsize else given.astype(dtype)
        self.constants.append(numpy_helper.from_array(stored, f"{self._prefix}.c{len(self.constants)}"))
        return self.value(self.constants[-1].name, stored.dtype).cast(dtype)

    def ints(self, *numbers: int) -> "Value":
        return self.constant(np.array(numbers), np.int64)

    def node(
        self, kind: str, inputs: Sequence["Value"], outputs: Sequence[DTypeLike], **settings: Any
    ) -> list["Value"]:
        names = [f"{self._prefix}.{len(self.nodes)}.{index}" for index in range(len(outputs))]
        self.nodes.append(helper.make_node(kind, [value.name for value in inputs], names, **settings))
        return [*map(self.value, names, outputs)]

    def model(self, inputs: list[onnx.ValueInfoProto], results: dict[str, "Value"], shape: Shape) -> onnx.ModelProto:
        nodes = [*self.nodes, *(helper.make_node("Identity", [value.name], [name]) for name, value in results.items())]
        outputs = [declared(name, value.dtype, shape) for name, value in results.items()]
        graph = helper.make_graph(nodes, "whichnext", inputs, outputs, self.constants)
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION, producer_name="whichnext"
        )


@dataclass(frozen=True, eq=False)
class Value:
    """An array or a number beside it takes its type."""

    graph: Builder
    name: str
    dtype: np.dtype[Any]

    def op(self, kind: str, *others: Operand, **settings: Any) -> "Value":
        inputs = [other if isinstance(other, Value) else self.like(other) for other in others]
        return self.graph.node(kind, [self, *inputs], [self.dtype], **settings)[0]

    def like(self, array: Array | float) -> "Value":
        return self.graph.constant(array, self.dtype)

    def cast(self, dtype: DTypeLike) -> "Value":
        if self.dtype == dtype:
            return self
        return self.graph.node("Cast", [self], [dtype], to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))[0]

    def __add__(self, other: Operand) -> "Value":
        return self.op("Add", other)

    def __sub__(self, other: Operand) -> "Value":
        return self.op("Sub", other)

    def __rsub__(self, other: float) -> "Value":
        return self.like(other) - self

    def __mul__(self, other: Operand) -> "Value":
        return self.op("Mul", other)

    def __truediv__(self, other: Operand) -> "Value":
        return self.op("Div", other)

    def __matmul__(self, other: Operand) -> "Value":
        return self.op("MatMul", other)

    def above(self, other: Operand) -> "Value":
        """One or zero."""
        return self.graph.value(self.op("Greater", other).name, bool).cast(self.dtype)

    def clip(self, low: float, high: float) -> "Value":
        return self.op("Max", low).op("Min", high)

    def sum(self, *axes: int, keep: bool = True) -> "Value":
        return self.op("ReduceSum", self.graph.ints(*axes), keepdims=int(keep))

    def reshape(self, *shape: int) -> "Value":
        """A zero keeps that axis as it is."""
        return self.op("Reshape", self.graph.ints(*shape))

    def slice(self, start: int, end: int, axis: int = 1) -> "Value":
        return self.op("Slice", *map(self.graph.ints, (start, end, axis)))

    def unit(self) -> "Value":
        """As `arrays.unit`."""
        return self / (self * self).sum(-1).op("Sqrt").op("Max", TINY)


def joined(values: Sequence[Value], axis: int = 1) -> Value:
    return values[0].op("Concat", *values[1:], axis=axis)


def declared(name: str, dtype: DTypeLike, shape: Shape) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
