"""A tower as an ONNX graph: exact in float, or in int8 given the ranges of its activations.

Plain int8 ruins these models, because a few channels are hundreds of times larger than the rest.
So each layer's input is centred and evened out against its weights (SmoothQuant; Xiao et al., 2023),
and the largest hidden channels of each MLP take a narrow float path of their own.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from whichnext.services.feature_extraction.vit import layers
from whichnext.services.feature_extraction.vit.graph import GRAPH_FILE, INPUT, MICROSOFT, WEIGHTS_FILE, Graph
from whichnext.services.feature_extraction.vit.tower import Block, Linear, Norm, Tower
from whichnext.shared.arrays import Array, largest

PROBES_PER_BLOCK = 4
FLOAT_CHANNELS = 32


@dataclass(frozen=True)
class Range:
    """What each input channel of a linear layer held on the calibration inputs."""

    low: Array
    high: Array
    mean: Array


def write_graph(tower: Tower, folder: Path, ranges: list[Range] | None = None, *, probes: bool = False) -> None:
    """The first output is the vector. With `probes`, each linear layer's input follows it."""
    with (folder / WEIGHTS_FILE).open("wb") as weights:
        graph = Graph(weights)
        tokens = tower.stem(graph, INPUT)
        views: dict[tuple[int, str], str] = {}
        probed: list[str] = []
        for index in range(tower.depth):
            if ranges is None:
                tokens, inputs = _float_block(graph, tokens, tower, tower.block(index))
                probed += inputs
            else:
                own = ranges[index * PROBES_PER_BLOCK : (index + 1) * PROBES_PER_BLOCK]
                tokens = _int8_block(graph, tokens, tower, tower.block(index), own)
            if any(passed == index + 1 for passed, _ in tower.taps):
                statistics = layers.patch_statistics(graph, tokens, tower.first_patch, tower.width)
                views |= {(index + 1, name): value for name, value in statistics.items()}
        vector = graph.op("Concat", tower.head(graph, tokens), *(views[tap] for tap in tower.taps), axis=1)
    (folder / GRAPH_FILE).write_bytes(graph.serialize(tower.input_shape, [vector, *(probed if probes else [])]))


def _attend(graph: Graph, qkv: str, tower: Tower) -> str:
    parts = graph.ops("Split", 3, qkv, axis=2, num_outputs=3)
    return graph.op("MultiHeadAttention", *parts, num_heads=tower.heads, domain=MICROSOFT)


def _float_block(graph: Graph, tokens: str, tower: Tower, block: Block) -> tuple[str, list[str]]:
    first = layers.norm(graph, tokens, block.attention_norm)
    attended = _attend(graph, layers.float_linear(graph, first, block.qkv), tower)
    tokens = graph.op("Add", tokens, layers.float_linear(graph, attended, block.attention_out))
    second = layers.norm(graph, tokens, block.mlp_norm)
    hidden = graph.op(tower.gelu, layers.float_linear(graph, second, block.expand), domain=MICROSOFT)
    tokens = graph.op("Add", tokens, layers.float_linear(graph, hidden, block.contract))
    return tokens, [first, attended, second, hidden]


def _int8_block(graph: Graph, tokens: str, tower: Tower, block: Block, ranges: list[Range]) -> str:
    first, attended, second, hidden = ranges
    norm, qkv = _evened_norm(block.attention_norm, block.qkv, first)
    # Attention averages the values, so a change of their scale and centre passes straight through it.
    scale, attention_out = _evened(block.attention_out, attended)
    plain = np.zeros(2 * tower.width, np.float32)
    qkv = Linear(qkv.weight, qkv.bias - np.r_[plain, attended.mean]).scaled(np.r_[plain + 1, 1 / scale])
    mixed = _attend(graph, layers.int8_linear(graph, layers.norm(graph, tokens, norm), qkv), tower)
    tokens = graph.op("Add", tokens, layers.int8_linear(graph, mixed, attention_out))

    norm, expand = _evened_norm(block.mlp_norm, block.expand, second)
    normed = layers.norm(graph, tokens, norm)
    order = largest(hidden.high, len(hidden.high))
    wide, narrow = np.sort(order[FLOAT_CHANNELS:]), order[:FLOAT_CHANNELS]

    exact = graph.op(tower.gelu, layers.float_linear(graph, normed, expand.outputs(narrow)), domain=MICROSOFT)
    exact = layers.float_linear(graph, exact, Linear(block.contract.weight[:, narrow], block.contract.bias))

    weight = block.contract.weight.take(wide, axis=1)
    scale = _balance(np.maximum(hidden.high[wide], 1), weight)
    rounded = graph.op(tower.gelu, layers.int8_linear(graph, normed, expand.outputs(wide)), domain=MICROSOFT)
    contract = Linear(weight * scale, np.zeros_like(block.contract.bias))
    rounded = layers.int8_linear(graph, graph.op("Mul", rounded, 1 / scale), contract, hidden.mean[wide] / scale)
    return graph.op("Add", graph.op("Add", tokens, exact), rounded)


def _balance(reach: Array, weight: Array) -> Array:
    """Per input channel, the divisor that shares its range equally with its weights."""
    return np.asarray(np.sqrt(np.maximum(reach, 1e-4) / np.maximum(np.abs(weight).max(axis=0), 1e-4)))


def _evened(layer: Linear, seen: Range) -> tuple[Array, Linear]:
    """A scale, and the layer that gives the same output for `(input - mean) / scale`."""
    scale = _balance(np.maximum(seen.high - seen.mean, seen.mean - seen.low), layer.weight)
    return scale, Linear(layer.weight * scale, layer.bias + layer.weight @ seen.mean)


def _evened_norm(norm: Norm, layer: Linear, seen: Range) -> tuple[Norm, Linear]:
    scale, layer = _evened(layer, seen)
    return Norm(norm.gain / scale, (norm.bias - seen.mean) / scale, norm.epsilon), layer
