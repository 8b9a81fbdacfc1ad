"""A pre-norm transformer as plain arrays, whichever checkpoint it came from."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Literal

from whichnext.services.feature_extraction.vit.graph import Graph
from whichnext.shared.arrays import Array

SIDE = 224  # pixels along each side of what a vision tower sees
TEXTURE_TAPS = ((3, "mean"), (6, "mean"), (9, "mean"), (6, "deviation"), (9, "deviation"))


@dataclass(frozen=True)
class Linear:
    weight: Array  # [outputs, inputs]
    bias: Array

    def outputs(self, which: Array) -> "Linear":
        return Linear(self.weight[which], self.bias[which])

    def scaled(self, factors: Array) -> "Linear":
        """The layer with each output multiplied by its factor."""
        return Linear(self.weight * factors[:, None], self.bias * factors)


@dataclass(frozen=True)
class Norm:
    gain: Array
    bias: Array
    epsilon: float


@dataclass(frozen=True)
class Block:
    attention_norm: Norm
    qkv: Linear
    attention_out: Linear
    mlp_norm: Norm
    expand: Linear
    contract: Linear


@dataclass(frozen=True)
class Shortcuts:
    """How a tower's int8 graph does less work than the model asks for."""

    patches: int
    merges: Mapping[int, int]  # by block, from 0: how many tokens, at least, are left after its attention
    sparse: Collection[int]  # the blocks in whose MLP few hidden channels are active
    stem: Callable[[Graph, str], str]
    head: Callable[[Graph, str, str | None], str]  # also takes what merging adds to each token's attention score


@dataclass(frozen=True)
class Tower:
    input_shape: tuple[int, ...]
    width: int
    heads: int
    depth: int
    gelu: Literal["Gelu", "FastGelu"]
    block: Callable[[int], Block]  # read on demand, so that one block is in memory at a time
    stem: Callable[[Graph, str], str]  # the input, to tokens [1, count, width]
    head: Callable[[Graph, str], str]  # the last tokens, to the standard embedding [1, width]
    first_patch: int = 0  # tokens before this one stand for no part of the picture
    taps: tuple[tuple[int, str], ...] = ()  # further views: (blocks passed, statistic over patches)
    shortcuts: Shortcuts | None = None
