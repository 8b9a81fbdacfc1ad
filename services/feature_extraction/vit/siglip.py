"""SigLIP2-B (Tschannen et al., 2025): its vision and text towers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from whichnext.services.feature_extraction.vit import layers, patches
from whichnext.services.feature_extraction.vit.checkpoint import Checkpoint
from whichnext.services.feature_extraction.vit.graph import MICROSOFT, Graph
from whichnext.services.feature_extraction.vit.layers import ints
from whichnext.services.feature_extraction.vit.tower import SIDE, TEXTURE_TAPS, Block, Linear, Shortcuts, Tower

WIDTH = 768
HEADS = 12
DEPTH = 12
PATCHES = 196
MERGES = {3: 144, 5: 90, 7: 66}
TEXT_TOKENS = 64
WORDS = 256_000
VOCABULARY = "text_model.embeddings.token_embedding.weight"


def vision_tower(file: Checkpoint) -> Tower:
    block, stem = partial(_block, file, "vision_model"), partial(_stem, file, patches.in_float)
    head = partial(_attention_pool, file, layers.float_linear)
    return Tower((SIDE, SIDE, 3), WIDTH, HEADS, DEPTH, "FastGelu", block, stem, head, taps=TEXTURE_TAPS)


def merging_tower(file: Checkpoint) -> Tower:
    """The vision tower with shortcuts. Counts are multiples of 6, the rows that the int8 kernel takes at once."""
    stem, head = partial(_stem, file, patches.in_int8), partial(_attention_pool, file, layers.int8_linear)
    return replace(vision_tower(file), shortcuts=Shortcuts(PATCHES, MERGES, range(8, DEPTH), stem, head))


def text_tower(file: Checkpoint) -> Tower:
    """Its input is rows of the vocabulary table, which at 786 MB stays out of the graph."""

    def stem(graph: Graph, words: str) -> str:
        return graph.op("Add", words, file.tensor("text_model.embeddings.position_embedding.weight"))

    def head(graph: Graph, tokens: str) -> str:
        last = graph.op("Gather", tokens, np.array(TEXT_TOKENS - 1), axis=1)
        last = layers.norm(graph, last, file.norm("text_model.final_layer_norm"))
        return layers.float_linear(graph, last, file.linear("text_model.head"))

    block = partial(_block, file, "text_model")
    return Tower((1, TEXT_TOKENS, WIDTH), WIDTH, HEADS, DEPTH, "FastGelu", block, stem, head)


def _stem(file: Checkpoint, project: Callable[..., str], graph: Graph, pixels: str) -> str:
    half = np.full(3, 0.5, np.float32)
    tokens = project(graph, pixels, file.linear("vision_model.embeddings.patch_embedding"), half, half)
    return graph.op("Add", tokens, file.tensor("vision_model.embeddings.position_embedding.weight"))


def _block(file: Checkpoint, tower: str, index: int) -> Block:
    at = f"{tower}.encoder.layers.{index}"
    return Block(
        file.norm(f"{at}.layer_norm1"),
        file.linear(*(f"{at}.self_attn.{part}_proj" for part in "qkv")),
        file.linear(f"{at}.self_attn.out_proj"),
        file.norm(f"{at}.layer_norm2"),
        file.linear(f"{at}.mlp.fc1"),
        file.linear(f"{at}.mlp.fc2"),
    )


def _attention_pool(file: Checkpoint, linear: layers.Layer, graph: Graph, tokens: str, bias: str | None = None) -> str:
    """The query is a constant, so the keys fold into it and values are projected only once pooled."""
    at = "vision_model.head"
    query, key, value = file.tensor(f"{at}.attention.in_proj_weight").reshape(3, HEADS, -1, WIDTH)
    query_bias, _, value_bias = file.tensor(f"{at}.attention.in_proj_bias").reshape(3, HEADS, -1)
    probe = (query @ file.tensor(f"{at}.probe").ravel() + query_bias) * (WIDTH / HEADS) ** -0.5
    scorer = Linear(np.einsum("hk,hkw->hw", probe, key), np.zeros(HEADS, np.float32))

    tokens = layers.norm(graph, tokens, file.norm("vision_model.post_layernorm"))
    scores = graph.op("Transpose", layers.float_linear(graph, tokens, scorer), perm=[0, 2, 1])
    scores = graph.op("Add", scores, bias) if bias else scores
    pooled = graph.op("MatMul", graph.op("Softmax", scores, axis=2), tokens)
    values = graph.op("MatMul", graph.op("Reshape", pooled, ints(HEADS, 1, WIDTH)), value.transpose(0, 2, 1))
    values = graph.op("Add", graph.op("Reshape", values, ints(1, WIDTH)), value_bias.ravel())
    token = layers.float_linear(graph, values, file.linear(f"{at}.attention.out_proj"))

    hidden = layers.norm(graph, token, file.norm(f"{at}.layernorm"))
    hidden = linear(graph, hidden, file.linear(f"{at}.mlp.fc1"))
    hidden = graph.op("FastGelu", hidden, domain=MICROSOFT)
    return graph.op("Add", token, linear(graph, hidden, file.linear(f"{at}.mlp.fc2")))
