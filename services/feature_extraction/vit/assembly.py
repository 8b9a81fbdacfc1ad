"""A tower as an ONNX graph: exact in float, or in int8 given the ranges of its activations."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from whichnext.services.feature_extraction.vit import layers, merging, mlp
from whichnext.services.feature_extraction.vit.graph import GRAPH_FILE, INPUT, MICROSOFT, WEIGHTS_FILE, Graph
from whichnext.services.feature_extraction.vit.layers import Layer, ints
from whichnext.services.feature_extraction.vit.merging import Groups
from whichnext.services.feature_extraction.vit.smoothing import Ranges, smoothed
from whichnext.services.feature_extraction.vit.tower import Block, Linear, Shortcuts, Tower

_LARGE_CHANNEL = 10  # an MLP whose hidden channels stay below this needs no float path

Views = dict[tuple[int, str], str]


def write_graph(
    tower: Tower,
    folder: Path,
    ranges: list[Ranges] | None = None,
    writing: Mapping[int, Linear] | None = None,
    *,
    probes: bool = False,
) -> None:
    """The first output is the vector. With `probes`, each linear layer's input follows it.

    A tower with shortcuts takes them if it gets `writing`, a probe for each block that merges.
    """
    probed: list[str] = []
    with (folder / WEIGHTS_FILE).open("wb") as weights:
        graph = Graph(weights)
        if ranges and tower.shortcuts and writing is not None:
            embedding, views = _with_shortcuts(graph, tower, tower.shortcuts, ranges, writing)
        else:
            embedding, views = _in_full(graph, tower, ranges, probed)
        vector = graph.op("Concat", embedding, *(views[tap] for tap in tower.taps), axis=1)
    (folder / GRAPH_FILE).write_bytes(graph.serialize(tower.input_shape, [vector, *(probed if probes else [])]))


def _in_full(graph: Graph, tower: Tower, ranges: list[Ranges] | None, probed: list[str]) -> tuple[str, Views]:
    tokens = tower.stem(graph, INPUT)
    views: Views = {}
    for index in range(tower.depth):
        if ranges is None:
            tokens, inputs = _float_block(graph, tokens, tower, tower.block(index))
            probed += inputs
        else:
            block = smoothed(tower.block(index), ranges[index])
            tokens, _ = _attention(graph, tokens, tower, block, layers.int8_linear)
            tokens = mlp.split(graph, tokens, block, ranges[index].contract, tower.gelu)
        views |= _views(graph, tokens, tower, index + 1)
    return tower.head(graph, tokens), views


def _with_shortcuts(
    graph: Graph, tower: Tower, shortcuts: Shortcuts, ranges: list[Ranges], writing: Mapping[int, Linear]
) -> tuple[str, Views]:
    tokens, groups = shortcuts.stem(graph, INPUT), Groups.of_patches(shortcuts.patches)
    views: Views = {}
    watched = range(min(shortcuts.merges) - 1, max(shortcuts.merges) + 1) if shortcuts.merges else ()
    for index, seen in enumerate(ranges):
        exact = tower.block(index)
        block = smoothed(exact, seen)
        mixed, attention = _weighted_attention(graph, tokens, tower, block, groups.bias)
        # Rounding the input of this one layer would cost as much cosine as rounding those of all the others.
        project = layers.int8_linear if index else layers.float_linear
        tokens = graph.op("Add", tokens, project(graph, mixed, block.attention_out))
        if index in watched:
            groups = merging.attended(graph, groups, attention, tower.heads)
        if index in shortcuts.merges:
            tokens, groups = merging.merged(
                graph, tokens, groups, exact.mlp_norm, writing[index], shortcuts.merges[index]
            )
        dense = mlp.split if seen.contract.high.max() > _LARGE_CHANNEL else mlp.plain
        tokens = (mlp.sparse if index in shortcuts.sparse else dense)(graph, tokens, block, seen.contract, tower.gelu)
        views |= _views(graph, tokens, tower, index + 1, groups)
    return shortcuts.head(graph, tokens, groups.bias), views


def _views(graph: Graph, tokens: str, tower: Tower, passed: int, groups: Groups | None = None) -> Views:
    if all(passed != tap for tap, _ in tower.taps):
        return {}
    shares = graph.op("LpNormalization", groups.sizes, p=1) if groups else None
    statistics = layers.patch_statistics(graph, tokens, tower.first_patch, tower.width, shares)
    return {(passed, name): value for name, value in statistics.items()}


def _attention(graph: Graph, tokens: str, tower: Tower, block: Block, linear: Layer) -> tuple[str, list[str]]:
    normed = layers.norm(graph, tokens, block.attention_norm)
    parts = graph.ops("Split", 3, linear(graph, normed, block.qkv), axis=2, num_outputs=3)
    mixed = graph.op("MultiHeadAttention", *parts, num_heads=tower.heads, domain=MICROSOFT)
    return graph.op("Add", tokens, linear(graph, mixed, block.attention_out)), [normed, mixed]


def _weighted_attention(graph: Graph, tokens: str, tower: Tower, block: Block, bias: str | None) -> tuple[str, str]:
    """The mixed values, and the weights [heads, count, count], which the fused operator does not give."""
    normed, size = layers.norm(graph, tokens, block.attention_norm), tower.width // tower.heads
    query, key, value = map(block.qkv.outputs, np.arange(3 * tower.width).reshape(3, -1))

    def by_head(layer: Linear) -> str:
        # Three layers are faster than one that is three times as wide, whose result outgrows the cache.
        projected = graph.op("Reshape", layers.int8_linear(graph, normed, layer), ints(-1, tower.heads, size))
        return graph.op("Transpose", projected, perm=[1, 0, 2])

    queries = by_head(query.scaled(np.full(tower.width, size**-0.5, np.float32)))
    scores = graph.op("FusedMatMul", queries, by_head(key), transB=1, domain=MICROSOFT)
    attention = graph.op("Softmax", graph.op("Add", scores, bias) if bias else scores)
    mixed = graph.op("Transpose", graph.op("MatMul", attention, by_head(value)), perm=[1, 0, 2])
    return graph.op("Reshape", mixed, ints(1, -1, tower.width)), attention


def _float_block(graph: Graph, tokens: str, tower: Tower, block: Block) -> tuple[str, list[str]]:
    tokens, inputs = _attention(graph, tokens, tower, block, layers.float_linear)
    normed = layers.norm(graph, tokens, block.mlp_norm)
    hidden = graph.op(tower.gelu, layers.float_linear(graph, normed, block.expand), domain=MICROSOFT)
    return graph.op("Add", tokens, layers.float_linear(graph, hidden, block.contract)), [*inputs, normed, hidden]
