"""How far an image lies from the pool, and how badly it fits every class."""

from collections.abc import Callable, Iterable

import numpy as np

from whichnext.services.model_training.geometry import Geometry
from whichnext.services.model_training.learner import Points, Predictor, TrainingSet
from whichnext.services.model_training.quality.centres import centres, kinds
from whichnext.services.model_training.quality.survey import Ruler
from whichnext.shared.arrays import Array, squared_distances

REFERENCE = 1024  # images of the pool that the others are measured against
FEWEST = 10  # of a smaller pool, nothing can be said
_REFERENCE_NUMBERS = 1_000_000
_NEIGHBOURS = 5
_LABELS = 2048
_MISFIT = 1.8  # in steps of a `Ruler`: from here on an image is novel
_FOREIGN = 2.6  # likewise, for its distance from the pool


class PoolDistance:
    """The distance to the five nearest of a sample of the pool, over its mean among that sample.

    It uses the vectors as they came. The geometry would hide a shift that leaves the pool's principal directions,
    and would set new images further off than the landmarks that it was fitted on.
    """

    def __init__(self, geometry: Geometry, read: Callable[[Array], Array]) -> None:
        arrays = geometry.arrays
        # The standard embedding; of an external vector, its direction and its values.
        self._parts = [
            (part, arrays[f"mean{i}"], arrays[f"factor{i}"])
            for i, part in enumerate(geometry.parts)
            if i == 0 or part.keeps_length
        ]
        self.size = min(REFERENCE, max(64, _REFERENCE_NUMBERS // sum(len(mean) for _, mean, _ in self._parts)))
        vectors = read(geometry.landmark_rows[: self.size])
        distinct = list({vector.tobytes(): at for at, vector in enumerate(vectors)}.values())
        self._points = self.located(vectors[distinct])
        self._lengths = np.einsum("ij,ij->i", self._points, self._points)
        own = self._unscaled(self._points)
        self._scale = max(float(own.mean()), 1e-3)
        self.ruler = Ruler.of(own / self._scale)

    def of(self, vectors: Array) -> Array:
        return self._unscaled(self.located(vectors)) / self._scale

    def to_nearest(self, vectors: Array, others: Array) -> Array:
        """On the same scale. `others` come from `located`."""
        return np.asarray(
            np.sqrt(squared_distances(self.located(vectors), others).min(axis=1, initial=np.inf)) / self._scale
        )

    def _unscaled(self, points: Array) -> Array:
        if len(self._points) < 2:
            return np.zeros(len(points), np.float32)
        lengths, count = np.einsum("ij,ij->i", points, points)[:, None], min(_NEIGHBOURS, len(self._points) - 1)
        nearest = np.sort(self._lengths - 2 * points @ self._points.T, axis=1)[:, : count + 1] + lengths
        itself = nearest[:, :1] <= 1e-5 * lengths
        return np.asarray(np.sqrt(np.where(itself, nearest[:, 1:], nearest[:, :-1]).mean(axis=1).clip(0)))

    def located(self, vectors: Array) -> Array:
        return np.hstack([part.centred(part.columns(vectors), mean, factor) for part, mean, factor in self._parts])


class Novelty:
    """0 for a typical image of the pool, and 1 or more for one that fits no class.

    It rests on distances and not on confidence, which says nothing of an image that is equally unlike all classes
    but one, and which is too high on the labelled part of the sample that sets the scale.
    """

    def __init__(
        self,
        data: TrainingSet,
        reference: Points,
        predict: Predictor,
        pool: PoolDistance,
        read: Callable[[Array], Array],
    ) -> None:
        self._tagged, self._pool = data.tagged, pool
        self._examples = pool.located(read(data.at_most(pool.size).rows))
        self._labelled = np.ascontiguousarray(data.at_most(_LABELS).points().own)
        self._lengths = np.einsum("ij,ij->i", self._labelled, self._labelled)
        scores = predict(reference)
        self._centres, excess = centres(reference.own, kinds(scores, tagged=data.tagged), data.classes + 1)
        gaps = self._gaps(reference.own, themselves=False)
        self._excess, self._gap = Ruler.of(excess), Ruler.of(gaps)
        self._misfit = Ruler.of(self._excess(excess) + self._gap(gaps))
        self._caution = 1 + 30 / len(reference)  # a small pool shows little of what is ordinary

    def of(self, points: Points, scores: Array, vectors: Iterable[Array]) -> Array:
        """[2, points] the novelty, and the distance from the pool. The points' `vectors` come in parts."""
        distances, foreign = np.hstack([self._distances(part) for part in vectors])
        excess = self._excess(self._centres.excess(points.own, kinds(scores, tagged=self._tagged)))
        gaps = self._gaps(points.own, themselves=True)
        novelty = np.maximum(self._misfit(excess + self._gap(gaps)) / _MISFIT, foreign)
        return np.array([np.where(gaps > 0, novelty, 0).clip(0) / self._caution, distances])

    def _distances(self, vectors: Array) -> Array:
        """A rare class is far from the pool's sample too, but is not foreign once one of its images is labelled."""
        distances = self._pool.of(vectors)
        least = distances.copy()
        if (far := self._pool.ruler(distances) > _FOREIGN / 2).any():
            least[far] = np.minimum(distances[far], self._pool.to_nearest(vectors[far], self._examples))
        return np.array([distances, self._pool.ruler(least) / _FOREIGN])

    def _gaps(self, points: Array, *, themselves: bool) -> Array:
        """The squared distance to the nearest labelled image, or 4 while there is none."""
        squared = squared_distances(points, self._labelled, self._lengths)
        return np.asarray(squared.min(axis=1, initial=4, where=themselves or squared > 0))
