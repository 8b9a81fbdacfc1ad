"""From vectors to what a learner reads: the pool's geometry, and the prior from the class names."""

import math
from dataclasses import dataclass

import numpy as np

from whichnext.services.model_training import geometry as pool
from whichnext.services.model_training import name_prior, neighbours, parts
from whichnext.services.model_training.geometry import Geometry
from whichnext.services.model_training.name_prior import NamePrior
from whichnext.services.model_training.parts import Part, spans_of
from whichnext.services.model_training.tagging.names import TagPrior
from whichnext.shared.arrays import Array
from whichnext.shared.graphs import Value, joined


@dataclass(frozen=True)
class Inputs:
    """As `Points`."""

    vectors: Value
    own: Value
    plain: Value
    features: Value
    prior: Value | None
    objects: Value | None

    def zeros(self, columns: int) -> Value:
        return self.own.slice(0, 1) * np.zeros(columns, np.float32)


@dataclass(frozen=True)
class _Neighbours:
    index: Value  # [N, count]
    shares: Value  # [N, count, 1]


def place(vectors: Value, geometry: Geometry, names: Array | None, *, tagged: bool) -> Inputs:
    exact, arrays, spans = vectors.cast(np.float64), geometry.arrays, spans_of(geometry.views)
    reduced = [
        _centred(part, exact, arrays[f"mean{i}"], arrays[f"factor{i}"]) @ arrays[f"basis{i}"]
        for i, part in enumerate(geometry.parts)
    ]
    own = _joined(geometry.parts, [points @ arrays[f"whitener{i}"] for i, points in enumerate(reduced)])
    plain, near = _joined(geometry.parts[:1], reduced[:1]), _nearest(own, arrays["own"])
    features = joined([own, _step(own, near, arrays["smoothed"], pool.DIFFUSION).unit(), plain])
    prior = None
    if names is not None:
        meaning = vectors.slice(*next(span for view, span in spans if view.reads_names)).unit().cast(np.float64)
        prior = (
            _tag_prior(meaning, TagPrior(geometry, names))
            if tagged
            else _name_prior(meaning, NamePrior(geometry, names), near)
        )
    objects = [vectors.slice(*span) for view, span in spans if view.kind == "objects"]
    return Inputs(vectors, own, plain, features, prior, joined(objects) if objects else None)


def snap(points: Value) -> Value:
    return (points * neighbours.GRID).op("Round").cast(np.float32) * (1 / neighbours.GRID)


def _centred(part: Part, vectors: Value, mean: Array, factor: Array) -> Value:
    views = [vectors.slice(*span) for span in part.spans]
    if not part.standardised:
        return joined([view.unit() for view in views]) - mean
    return ((joined(views) - mean) * factor).clip(-parts.CLIP, parts.CLIP) / math.sqrt(len(mean))


def _joined(which: list[Part], reduced: list[Value]) -> Value:
    lifted = [
        joined([points, points.slice(0, 1) * 0 + parts.LIFT]) if part.keeps_length else points
        for part, points in zip(which, reduced, strict=True)
    ]
    return snap(joined([points.unit() for points in lifted]) / len(which) ** 0.5)


def _nearest(own: Value, landmarks: Array) -> _Neighbours | None:
    if not len(landmarks):
        return None
    graph, count = own.graph, min(pool.GRAPH_NEIGHBOURS, len(landmarks))
    # Half precision holds the grid exactly.
    similarity, index = graph.node(
        "TopK", [own @ landmarks.T.astype(np.float16), graph.ints(count)], [np.float32, np.int64]
    )
    distance = (2 - similarity * 2).op("Max", 0)
    weights = (distance * -4 / distance.op("ReduceMax", graph.ints(1)).op("Max", 1e-2)).op("Exp")
    return _Neighbours(index, (weights / weights.sum(1)).reshape(0, 0, 1))


def _step(own: Value, near: _Neighbours | None, smoothed: Array, share: float) -> Value:
    if near is None:
        return own
    around = own.like(smoothed).op("Gather", near.index, axis=0) * near.shares
    return own * (1 - share) + around.sum(1, keep=False) * share


def _name_prior(meaning: Value, prior: NamePrior, near: _Neighbours | None) -> Value:
    own = (meaning @ prior.text - prior.offset).op("Softmax").cast(np.float32)
    return _step(own, near, prior.smoothed, name_prior.DIFFUSION)


def _tag_prior(meaning: Value, prior: TagPrior) -> Value:
    # The scores are linear in the cosines, so their map can be read off.
    tags = prior.text.shape[1]
    origin = prior.scores(np.zeros((1, tags)))
    weights: Array = prior.text @ (prior.scores(np.eye(tags)) - origin)
    return (meaning @ weights + origin + float(prior.level)).cast(np.float32)
