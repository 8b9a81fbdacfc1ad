"""Pixels [SIDE, SIDE, 3] from 0 to 255, to one token for each patch. The colour scaling is folded in."""

import math

import numpy as np
from onnx import TensorProto

from whichnext.services.feature_extraction.vit import layers
from whichnext.services.feature_extraction.vit.graph import MICROSOFT, Graph
from whichnext.services.feature_extraction.vit.layers import ints, number
from whichnext.services.feature_extraction.vit.tower import SIDE, Linear
from whichnext.shared.arrays import Array

_GREY = 128


def in_float(graph: Graph, pixels: str, projection: Linear, mean: Array, deviation: Array) -> str:
    weight = _by_pixel(projection, deviation)
    centred = graph.op("Sub", graph.op("Reshape", pixels, ints(SIDE, -1)), np.tile(255 * mean, SIDE))
    layer = Linear(weight.reshape(len(weight), -1), projection.bias)
    return layers.float_linear(graph, _cut(graph, centred, weight.shape[1]), layer)


def in_int8(graph: Graph, pixels: str, projection: Linear, mean: Array, deviation: Array) -> str:
    """Pixels are bytes already, so only the weights are rounded.

    Each one's error is carried to the next pixel's, to and fro, so that the errors cancel on a smooth patch.
    """
    weight = _by_pixel(projection, deviation)
    width, side = weight.shape[:2]
    scales = np.abs(weight).max(axis=(1, 2, 3)) / 126
    path = np.arange(side * side).reshape(side, side)
    path[1::2] = path[1::2, ::-1]
    totals = np.cumsum(weight.reshape(width, -1, 3)[:, path.ravel()] / scales[:, None, None], axis=1)
    rounded = np.diff(np.rint(totals), axis=1, prepend=0)[:, path.ravel()].reshape(width, -1).astype(np.int8)
    bias = projection.bias + weight.sum(axis=(1, 2)) @ (_GREY - 255 * mean)
    patches = graph.op("Cast", _cut(graph, pixels, side), to=TensorProto.UINT8)
    zeros = np.array(_GREY, np.uint8), np.array(0, np.int8)
    return graph.op("MatMulIntegerToFloat", patches, rounded.T, number(1), scales, *zeros, bias, domain=MICROSOFT)


def _by_pixel(projection: Linear, deviation: Array) -> Array:
    """[outputs, row, column, colour]."""
    side = math.isqrt(projection.weight.shape[1] // 3)
    return np.asarray(projection.weight.reshape(-1, 3, side, side).transpose(0, 2, 3, 1) / (255 * deviation))


def _cut(graph: Graph, pixels: str, side: int) -> str:
    grid = SIDE // side
    cut = graph.op("Transpose", graph.op("Reshape", pixels, ints(grid, side, grid, -1)), perm=[0, 2, 1, 3])
    return graph.op("Reshape", cut, ints(1, grid * grid, -1))
