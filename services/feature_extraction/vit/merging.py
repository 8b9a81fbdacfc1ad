"""Graph nodes that merge similar tokens, after Token Merging (Bolya et al., 2023).

There, tokens pair up by similarity alone. Here a pair costs its squared distance times its harmonic importance, as in
Ward's clustering, so that the tokens which the model attends to, such as a small defect's, stay as they are.
"""

from dataclasses import dataclass

import numpy as np
from onnx import TensorProto

from whichnext.services.feature_extraction.vit import layers
from whichnext.services.feature_extraction.vit.graph import MICROSOFT, Graph
from whichnext.services.feature_extraction.vit.layers import ints, number
from whichnext.services.feature_extraction.vit.tower import Linear, Norm
from whichnext.shared.arrays import Array

_MEMORY = 0.6  # the share of its importance that a token carries into the next block
_SIZE_POWER = 0.8  # a merged token draws attention as its size to this power
_WRITING = 0.3, 0.6  # the probe's scores between which a token comes to count as writing
_WRITING_WEIGHT = 20  # what that multiplies its importance by
_WRITING_TOKENS = 1  # how many more tokens are left for each such one
_NEVER = 1e30
_LEAST_IMPORTANCE = 1e-12


@dataclass(frozen=True)
class Groups:
    """What the tokens stand for."""

    sizes: str | Array  # [1, count], in patches; an array until the first merge
    importance: str | None = None  # [1, count]
    bias: str | None = None  # [1, count], to be added to the scores of attention

    @classmethod
    def of_patches(cls, count: int) -> "Groups":
        return cls(np.ones((1, count), np.float32))


def attended(graph: Graph, groups: Groups, attention: str, heads: int) -> Groups:
    """After `attention` [heads, count, count]. A token is important if those that draw most attention attend to it."""
    by_head = graph.op("Reshape", attention, ints(heads, -1))
    mean = graph.op("MatMul", np.full((1, heads), 1 / heads), by_head)
    mean = graph.op("Reshape", mean, graph.op("Shape", attention, start=1))
    drawn = graph.op("MatMul", groups.sizes, mean)
    say = graph.op("LpNormalization", graph.op("Mul", drawn, drawn), p=1)
    importance = graph.op("Max", graph.op("MatMul", say, mean), number(_LEAST_IMPORTANCE))
    if groups.importance:
        importance = graph.op("Add", importance, graph.op("Mul", groups.importance, number(_MEMORY)))
    return Groups(groups.sizes, importance, groups.bias)


def merged(graph: Graph, tokens: str, groups: Groups, norm: Norm, writing: Linear, count: int) -> tuple[str, Groups]:
    """`count` tokens, or more if the probe finds `writing`, each the mean of its patches. Both look through `norm`."""
    assert groups.importance
    features = graph.op("Reshape", layers.norm(graph, tokens, norm), ints(-1, len(norm.gain)))
    low, high = _WRITING
    written = graph.op("Reshape", layers.float_linear(graph, features, writing), ints(1, -1))
    written = graph.op("HardSigmoid", written, alpha=1 / (high - low), beta=-low / (high - low))
    weights = graph.op("Mul", groups.importance, graph.op("Pow", number(_WRITING_WEIGHT), written))
    more = graph.op("Mul", graph.op("ReduceSum", written, ints(1), keepdims=0), number(_WRITING_TOKENS))
    wanted = graph.op("Add", graph.op("Cast", more, to=TensorProto.INT64), ints(count))
    members = _members(graph, features, weights, graph.op("Min", wanted, graph.op("Shape", features, end=1)))

    patches = graph.op("Mul", members, groups.sizes)
    sizes = graph.op("ReduceSum", patches, ints(1))
    tokens = graph.op("MatMul", graph.op("Div", patches, sizes), tokens)
    sizes = graph.op("Reshape", sizes, ints(1, -1))
    importance = graph.op("FusedMatMul", groups.importance, members, transB=1, domain=MICROSOFT)
    return tokens, Groups(sizes, importance, graph.op("Mul", graph.op("Log", sizes), number(_SIZE_POWER)))


def _members(graph: Graph, features: str, importance: str, count: str) -> str:
    """[count, tokens], a one in each column. Those stay that would cost most to merge into a more important token."""

    def column(row: str) -> str:
        return graph.op("Reshape", row, ints(-1, 1))

    products = graph.op("FusedMatMul", features, features, transB=1, domain=MICROSOFT)
    itself = graph.op("EyeLike", products)
    squares = graph.op("ReduceSum", graph.op("Mul", products, itself), ints(0))
    distances = graph.op("Sub", graph.op("Add", squares, column(squares)), graph.op("Add", products, products))
    lightness = graph.op("Reciprocal", importance)
    costs = graph.op("Div", distances, graph.op("Add", lightness, column(lightness)))
    allowed = graph.op("Where", graph.op("Less", column(importance), importance), costs, number(_NEVER))
    _, staying = graph.ops("TopK", 2, graph.op("ReduceMin", allowed, ints(1), keepdims=0), count)
    # One that stays joins itself even beside its twin, so that no group is empty.
    costs = graph.op("Sub", costs, graph.op("Mul", itself, number(_NEVER)))
    joined = graph.op("Gather", staying, graph.op("ArgMin", graph.op("Gather", costs, staying), axis=0))
    return graph.op("Cast", graph.op("Equal", joined, column(staying)), to=TensorProto.FLOAT)
