"""DINOv2 (Oquab et al., 2023). Its standard embedding is the class token."""

import math
from functools import partial

import numpy as np

from whichnext.services.feature_extraction.vit import layers, patches
from whichnext.services.feature_extraction.vit.checkpoint import Checkpoint
from whichnext.services.feature_extraction.vit.graph import Graph
from whichnext.services.feature_extraction.vit.layers import ints
from whichnext.services.feature_extraction.vit.tower import SIDE, TEXTURE_TAPS, Block, Tower

DEPTH = 12
PATCH = 14
HEAD_WIDTH = 64
MEAN = np.array([0.485, 0.456, 0.406], np.float32)
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def vision_tower(file: Checkpoint) -> Tower:
    class_token = file.tensor("embeddings.cls_token")
    width = class_token.shape[-1]

    def stem(graph: Graph, pixels: str) -> str:
        positions = file.tensor("embeddings.position_embeddings")
        trained, grid = math.isqrt(positions.shape[1] - 1), SIDE // PATCH
        planes = positions[0, 1:].T.reshape(1, width, trained, trained)
        # onnxruntime folds this into a constant; its cubic filter is the one that torch uses.
        planes_at_size = graph.op("Resize", planes, "", "", ints(1, width, grid, grid), mode="cubic")
        flat = graph.op("Transpose", graph.op("Reshape", planes_at_size, ints(1, width, -1)), perm=[0, 2, 1])
        projection = file.linear("embeddings.patch_embeddings.projection")
        placed = graph.op("Add", patches.in_float(graph, pixels, projection, MEAN, DEVIATION), flat)
        return graph.op("Concat", class_token + positions[:, :1], placed, axis=1)

    def head(graph: Graph, tokens: str) -> str:
        return layers.norm(graph, graph.op("Gather", tokens, np.array(0), axis=1), file.norm("layernorm"))

    heads, block = width // HEAD_WIDTH, partial(_block, file)
    return Tower((SIDE, SIDE, 3), width, heads, DEPTH, "Gelu", block, stem, head, 1, TEXTURE_TAPS)


def _block(file: Checkpoint, index: int) -> Block:
    at = f"encoder.layer.{index}"
    return Block(
        file.norm(f"{at}.norm1"),
        file.linear(*(f"{at}.attention.attention.{part}" for part in ("query", "key", "value"))),
        file.linear(f"{at}.attention.output.dense").scaled(file.tensor(f"{at}.layer_scale1.lambda1")),
        file.norm(f"{at}.norm2"),
        file.linear(f"{at}.mlp.fc1"),
        file.linear(f"{at}.mlp.fc2").scaled(file.tensor(f"{at}.layer_scale2.lambda1")),
    )
