"""Graph nodes for single layers, in float and in int8."""

import numpy as np

from whichnext.services.feature_extraction.vit.graph import MICROSOFT, Graph
from whichnext.services.feature_extraction.vit.tower import SIDE, Linear, Norm
from whichnext.shared.arrays import TINY, Array


def ints(*values: int) -> Array:
    return np.array(values, dtype=np.int64)


def norm(graph: Graph, tokens: str, layer: Norm) -> str:
    return graph.op("LayerNormalization", tokens, layer.gain, layer.bias, epsilon=layer.epsilon)


def float_linear(graph: Graph, tokens: str, layer: Linear) -> str:
    product = graph.op("FusedMatMul", tokens, layer.weight, transB=1, domain=MICROSOFT)
    return graph.op("Add", product, layer.bias)


def int8_linear(graph: Graph, tokens: str, layer: Linear, typical: Array | None = None) -> str:
    """Weights rounded per output; the input is rounded at run time, on one scale for all tokens.

    What the weights' rounding adds to the `typical` input is taken back out of the bias.
    """
    scales = np.maximum(np.abs(layer.weight).max(axis=1) / 127, TINY)
    rounded = np.rint(layer.weight / scales[:, None])
    bias = layer.bias
    if typical is not None:
        bias = bias + layer.weight @ typical - scales * (rounded @ typical)
    weight, zeros = rounded.astype(np.int8).T, np.zeros(len(scales), np.int8)
    return graph.op("DynamicQuantizeMatMul", tokens, weight, scales, zeros, bias, domain=MICROSOFT)


def patch_statistics(graph: Graph, tokens: str, first_patch: int, width: int) -> dict[str, str]:
    """Per-channel statistics over the patches, each patch first standardised over its channels."""
    patches = graph.op("Slice", tokens, ints(first_patch), ints(2**31), ints(1)) if first_patch else tokens
    patches = norm(graph, patches, Norm(np.ones(width, np.float32), np.zeros(width, np.float32), 1e-6))
    mean = graph.op("ReduceMean", patches, ints(1), keepdims=0)
    square = graph.op("ReduceMean", graph.op("Mul", patches, patches), ints(1), keepdims=0)
    variance = graph.op("Relu", graph.op("Sub", square, graph.op("Mul", mean, mean)))
    return {"mean": mean, "deviation": graph.op("Sqrt", variance)}


def patch_tokens(graph: Graph, pixels: str, projection: Linear, mean: Array, deviation: Array) -> str:
    """Pixels [SIDE, SIDE, 3] from 0 to 255, to one token for each patch. The colour scaling is folded in."""
    side = round((projection.weight.shape[1] / 3) ** 0.5)
    grid = SIDE // side
    weight = projection.weight.reshape(-1, 3, side, side).transpose(0, 2, 3, 1) / (255 * deviation)
    centred = graph.op("Sub", graph.op("Reshape", pixels, ints(SIDE, -1)), np.tile(255 * mean, SIDE))
    cut = graph.op("Transpose", graph.op("Reshape", centred, ints(grid, side, grid, -1)), perm=[0, 2, 1, 3])
    patches = graph.op("Reshape", cut, ints(1, grid * grid, -1))
    return float_linear(graph, patches, Linear(weight.reshape(len(weight), -1), projection.bias))
