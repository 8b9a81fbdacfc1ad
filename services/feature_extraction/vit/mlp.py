"""The MLP of a smoothed block, in int8. Each function adds its result to the tokens."""

import numpy as np

from whichnext.services.feature_extraction.vit import layers
from whichnext.services.feature_extraction.vit.graph import MICROSOFT, Graph
from whichnext.services.feature_extraction.vit.layers import ints, number
from whichnext.services.feature_extraction.vit.smoothing import Range, balance, split_channels
from whichnext.services.feature_extraction.vit.tower import Block, Linear
from whichnext.shared.arrays import Array

_ACTIVE_SHARE = 4  # one hidden channel in so many is computed by `sparse`
_SILENT = -2.5  # below this, the GELU is next to zero
_SEVEN_BITS = 63  # onnxruntime guards only constant weights against overflow, and these cannot overflow


def plain(graph: Graph, tokens: str, block: Block, hidden: Range, gelu: str) -> str:
    """For a block without large hidden channels."""
    expanded = layers.int8_linear(graph, layers.norm(graph, tokens, block.mlp_norm), block.expand)
    active = graph.op(gelu, expanded, domain=MICROSOFT)
    return graph.op("Add", tokens, layers.int8_linear(graph, active, block.contract, hidden.mean))


def split(graph: Graph, tokens: str, block: Block, hidden: Range, gelu: str) -> str:
    """The largest hidden channels in float, and the others evened out."""
    tokens, expanded, wide = _begun(graph, tokens, block, hidden, gelu)
    weight = block.contract.weight.take(wide, axis=1)
    scale = balance(np.maximum(hidden.high[wide], 1), weight)
    evened = graph.op("Mul", graph.op(gelu, expanded, domain=MICROSOFT), 1 / scale)
    contract = Linear(weight * scale, np.zeros_like(block.contract.bias))
    return graph.op("Add", tokens, layers.int8_linear(graph, evened, contract, hidden.mean[wide] / scale))


def sparse(graph: Graph, tokens: str, block: Block, hidden: Range, gelu: str) -> str:
    """For a late block, where most hidden channels are zero for every token: only the picture's most active count."""
    tokens, expanded, wide = _begun(graph, tokens, block, hidden, gelu)
    by_channel = graph.op("Transpose", graph.op("Reshape", expanded, ints(-1, len(wide))))
    activity = graph.op("ReduceSum", graph.op("Clip", by_channel, number(_SILENT)), ints(1), keepdims=0)
    _, chosen = graph.ops("TopK", 2, activity, ints(len(hidden.high) // _ACTIVE_SHARE), sorted=0)
    active = graph.op(gelu, graph.op("Transpose", graph.op("Gather", by_channel, chosen)), domain=MICROSOFT)
    rounded, scales = layers.rounded_weights(block.contract.weight.take(wide, axis=1), _SEVEN_BITS)
    rows = graph.op("Gather", rounded.astype(np.int8).T, chosen)
    return graph.op("Add", tokens, graph.op("DynamicQuantizeMatMul", active, rows, scales, domain=MICROSOFT))


def _begun(graph: Graph, tokens: str, block: Block, hidden: Range, gelu: str) -> tuple[str, str, Array]:
    """The tokens with the float channels' part added; the other channels before their GELU; and which those are."""
    normed, (wide, narrow) = layers.norm(graph, tokens, block.mlp_norm), split_channels(hidden)
    exact = graph.op(gelu, layers.float_linear(graph, normed, block.expand.outputs(narrow)), domain=MICROSOFT)
    exact = layers.float_linear(graph, exact, Linear(block.contract.weight[:, narrow], block.contract.bias))
    return graph.op("Add", tokens, exact), layers.int8_linear(graph, normed, block.expand.outputs(wide)), wide
