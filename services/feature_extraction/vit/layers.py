"""Graph nodes for single layers, in float and in int8."""

from collections.abc import Callable

import numpy as np

from whichnext.services.feature_extraction.vit.graph import MICROSOFT, Graph
from whichnext.services.feature_extraction.vit.tower import Linear, Norm
from whichnext.shared.arrays import TINY, Array

Layer = Callable[[Graph, str, Linear], str]


def ints(*values: int) -> Array:
    return np.array(values, dtype=np.int64)


def number(value: float) -> Array:
    return np.array(value, dtype=np.float32)


def norm(graph: Graph, tokens: str, layer: Norm) -> str:
    return graph.op("LayerNormalization", tokens, layer.gain, layer.bias, epsilon=layer.epsilon)


def float_linear(graph: Graph, tokens: str, layer: Linear) -> str:
    product = graph.op("FusedMatMul", tokens, layer.weight, transB=1, domain=MICROSOFT)
    return graph.op("Add", product, layer.bias)


def rounded_weights(weight: Array, most: int = 127) -> tuple[Array, Array]:
    """Whole numbers up to `most`, and each output's scale."""
    scales = np.maximum(np.abs(weight).max(axis=1) / most, TINY)
    return np.rint(weight / scales[:, None]), scales


def int8_linear(graph: Graph, tokens: str, layer: Linear, typical: Array | None = None) -> str:
    """Weights rounded per output; the input is rounded at run time, on one scale for all tokens.

    What the weights' rounding adds to the `typical` input is taken back out of the bias.
    """
    rounded, scales = rounded_weights(layer.weight)
    bias = layer.bias
    if typical is not None:
        bias = bias + layer.weight @ typical - scales * (rounded @ typical)
    weight, zero = rounded.astype(np.int8).T, np.array(0, np.int8)
    return graph.op("DynamicQuantizeMatMul", tokens, weight, scales, zero, bias, domain=MICROSOFT)


def patch_statistics(graph: Graph, tokens: str, first_patch: int, width: int, shares: str | None) -> dict[str, str]:
    """Per-channel statistics over the patches, each patch first standardised over its channels.

    `shares` [1, count] says how much of the picture each token stands for, where they differ.
    """

    def average(values: str) -> str:
        if shares is None:
            return graph.op("ReduceMean", values, ints(1), keepdims=0)
        return graph.op("MatMul", shares, graph.op("Reshape", values, ints(-1, width)))

    patches = graph.op("Slice", tokens, ints(first_patch), ints(2**31), ints(1)) if first_patch else tokens
    patches = norm(graph, patches, Norm(np.ones(width, np.float32), np.zeros(width, np.float32), 1e-6))
    mean, square = average(patches), average(graph.op("Mul", patches, patches))
    variance = graph.op("Relu", graph.op("Sub", square, graph.op("Mul", mean, mean)))
    return {"mean": mean, "deviation": graph.op("Sqrt", variance)}
