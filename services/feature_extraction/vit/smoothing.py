"""Making a block fit for int8, given the ranges of its activations.

Plain int8 ruins these models, because a few channels are hundreds of times larger than the rest.
So each layer's input is centred and evened out against its weights (SmoothQuant; Xiao et al., 2023),
and the largest hidden channels of each MLP take a narrow float path of their own.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whichnext.services.feature_extraction.vit.tower import Block, Linear, Norm
from whichnext.shared.arrays import Array, largest

FLOAT_CHANNELS = 32


@dataclass(frozen=True)
class Range:
    """What each input channel of a linear layer held on the calibration inputs."""

    low: Array
    high: Array
    mean: Array


class Ranges(NamedTuple):
    """By the layer of a block that takes the input."""

    qkv: Range
    attention_out: Range
    expand: Range
    contract: Range


def smoothed(block: Block, seen: Ranges) -> Block:
    """The same function, in which the inputs of the first three layers are centred and evened out."""
    attention_norm, qkv = _evened_norm(block.attention_norm, block.qkv, seen.qkv)
    # Attention averages the values, so a change of their scale and centre passes straight through it.
    scale, attention_out = _evened(block.attention_out, seen.attention_out)
    plain = np.zeros(2 * len(scale), np.float32)
    qkv = Linear(qkv.weight, qkv.bias - np.r_[plain, seen.attention_out.mean]).scaled(np.r_[plain + 1, 1 / scale])
    mlp_norm, expand = _evened_norm(block.mlp_norm, block.expand, seen.expand)
    return Block(attention_norm, qkv, attention_out, mlp_norm, expand, block.contract)


def split_channels(hidden: Range) -> tuple[Array, Array]:
    """The hidden channels for int8, and the few for float."""
    order = largest(hidden.high, len(hidden.high))
    return np.sort(order[FLOAT_CHANNELS:]), order[:FLOAT_CHANNELS]


def balance(reach: Array, weight: Array) -> Array:
    """Per input channel, the divisor that shares its range equally with its weights."""
    return np.asarray(np.sqrt(np.maximum(reach, 1e-4) / np.maximum(np.abs(weight).max(axis=0), 1e-4)))


def _evened(layer: Linear, seen: Range) -> tuple[Array, Linear]:
    """A scale, and the layer that gives the same output for `(input - mean) / scale`."""
    scale = balance(np.maximum(seen.high - seen.mean, seen.mean - seen.low), layer.weight)
    return scale, Linear(layer.weight * scale, layer.bias + layer.weight @ seen.mean)


def _evened_norm(norm: Norm, layer: Linear, seen: Range) -> tuple[Norm, Linear]:
    scale, layer = _evened(layer, seen)
    return Norm(norm.gain / scale, (norm.bias - seen.mean) / scale, norm.epsilon), layer
