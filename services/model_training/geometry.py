"""The pool's geometry: an immutable map from raw vectors to features, fitted without labels on landmarks."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from whichnext.services.model_training import neighbours
from whichnext.services.model_training.neighbours import snap
from whichnext.services.model_training.parts import Part, parts_of, spans_of
from whichnext.shared.arrays import Array, unit
from whichnext.shared.contracts.extraction import View
from whichnext.shared.store import Store

DIMENSIONS = 256  # kept of each part
PAIR_NEIGHBOURS = 5
GRAPH_NEIGHBOURS = 10
WHITENING_FLOOR = 0.5
DIFFUSION = 0.85
_LONG = 32_768


@dataclass(frozen=True)
class Placed:
    """Where some images stand. Each row depends on its own vector alone."""

    features: Array  # as `Geometry.blocks` lays them out
    meaning: Array  # the unit vector that class names are compared with; no columns if there is none
    objects: Array  # the detector's scores; likewise
    index: Array  # its nearest landmarks
    weights: Array


@dataclass(frozen=True)
class Geometry:
    views: list[View]
    # For each part i: mean{i}, factor{i}, basis{i}, whitener{i}.
    # For the landmarks: own, smoothed, meaning, index, weights, and their rows in the table.
    arrays: dict[str, Array]

    @cached_property
    def parts(self) -> list[Part]:
        return parts_of(self.views)

    @cached_property
    def blocks(self) -> list[int]:
        """The widths of the stretches of a feature row.

        Each whitened part, of length one together; all of those smoothed; and the first part before whitening,
        since where classes are broad, whitening can sharpen the wrong distinctions.
        """
        own = [basis.shape[1] + part.keeps_length for part, (basis, _) in zip(self.parts, self._maps, strict=True)]
        return [*own, sum(own), own[0]]

    @property
    def own_width(self) -> int:
        return self.blocks[-2]

    @property
    def landmark_rows(self) -> Array:
        """In a random order. For a geometry that was stored without them, the table's first rows stand in."""
        count = len(self.arrays["own"])
        return self.arrays["rows"] if "rows" in self.arrays else np.random.default_rng(0).permutation(count)

    def own(self, vectors: Array) -> Array:
        """The first `own_width` features, which need no search for neighbours."""
        return self._whitened(self._reduced(vectors))

    def place(self, vectors: Array) -> Placed:
        reduced, arrays = self._reduced(vectors), self.arrays
        own = self._whitened(reduced)
        index, weights = neighbours.nearest(own, arrays["own"], GRAPH_NEIGHBOURS)
        smoothed = unit(neighbours.step(own, index, weights, arrays["smoothed"], DIFFUSION))
        features = np.hstack([own, smoothed, _joined(self.parts[:1], reduced[:1])])
        objects = [vectors[:, start:end] for view, (start, end) in spans_of(self.views) if view.kind == "objects"]
        return Placed(features, _meaning(self.views, vectors), np.hstack([vectors[:, :0], *objects]), index, weights)

    def place_many(self, vectors: Array, parts: Iterable[slice]) -> Placed:
        """A part at a time, as `place` works in double precision."""
        placed = [vars(self.place(vectors[part])) for part in parts]
        return Placed(**{name: np.concatenate([one[name] for one in placed]) for name in placed[0]})

    def save(self, store: Store, key: str) -> None:
        store.put_arrays(key, self.arrays, {"views": [view.model_dump() for view in self.views]})

    @classmethod
    def load(cls, store: Store, key: str) -> "Geometry":
        arrays, notes = store.get_arrays(key)
        return cls([View(**view) for view in notes["views"]], arrays)

    def _reduced(self, vectors: Array) -> list[Array]:
        exact, arrays = vectors.astype(np.float64), self.arrays
        return [
            part.centred(part.columns(exact), arrays[f"mean{i}"], arrays[f"factor{i}"]) @ self._maps[i][0]
            for i, part in enumerate(self.parts)
        ]

    def _whitened(self, reduced: list[Array]) -> Array:
        return _joined(self.parts, [points @ maps[1] for points, maps in zip(reduced, self._maps, strict=True)])

    @cached_property
    def _maps(self) -> list[list[Array]]:
        """In double precision, so that what `snap` makes of a row is the same in any batch."""
        names = [(f"basis{i}", f"whitener{i}") for i in range(len(self.parts))]
        return [[self.arrays[name].astype(np.float64) for name in pair] for pair in names]


def fit_geometry(views: list[View], vectors: Array) -> Geometry:
    """`vectors` are the landmarks, [count, dimensions]. There may be none."""
    parts, arrays = parts_of(views), {}
    reduced = []
    for i, part in enumerate(parts):
        columns = part.columns(vectors)
        arrays[f"mean{i}"], arrays[f"factor{i}"] = mean, factor = part.statistics(columns)
        columns = part.centred(columns, mean, factor)
        arrays[f"basis{i}"] = basis = _principal_subspace(columns)
        reduced.append(columns @ basis)
    own = _joined(parts, reduced)
    for _ in range(2):  # the second pass finds its pairs in the whitened space
        first, second = neighbours.mutual_pairs(own, PAIR_NEIGHBOURS)
        whiteners = [_whitener(points[first] - points[second]) for points in reduced]
        own = _joined(parts, [points @ whitener for points, whitener in zip(reduced, whiteners, strict=True)])
    arrays |= {f"whitener{i}": whitener for i, whitener in enumerate(whiteners)}
    index, weights = neighbours.nearest(own, own, GRAPH_NEIGHBOURS, skip_self=True)
    smoothed = neighbours.diffuse(own, index, weights, DIFFUSION)
    meaning = _meaning(views, vectors).astype(np.float16)
    return Geometry(
        views, arrays | {"own": own, "smoothed": smoothed, "meaning": meaning, "index": index, "weights": weights}
    )


def _joined(parts: list[Part], reduced: list[Array]) -> Array:
    return snap(np.hstack([part.on_sphere(x) for part, x in zip(parts, reduced, strict=True)]) / len(parts) ** 0.5)


def _meaning(views: list[View], vectors: Array) -> Array:
    start, end = next((span for view, span in spans_of(views) if view.reads_names), (0, 0))
    return unit(vectors[:, start:end])


def _principal_subspace(points: Array) -> Array:
    """An orthonormal basis of roughly the leading principal directions, by subspace iteration."""
    if points.shape[1] <= DIMENSIONS:
        return np.eye(points.shape[1], dtype=np.float32)
    if points.shape[1] > _LONG and len(points):  # exactly, and far sooner, from the Gram matrix
        spread, mixtures = (part[..., -DIMENSIONS:] for part in np.linalg.eigh(points @ points.T))
        return np.asarray(points.T @ (mixtures * (spread > 1e-5) / np.sqrt(np.maximum(spread, 1e-5))))
    basis = np.random.default_rng(0).standard_normal((points.shape[1], DIMENSIONS), np.float32)
    for _ in range(3 if len(points) else 0):
        basis = linalg.qr(points.T @ (points @ basis), mode="economic", check_finite=False)[0]
    return basis


def _whitener(differences: Array) -> Array:
    """Shrinks the directions in which mutual neighbours differ: LDA, with neighbours in place of labels."""
    spread, directions = np.linalg.eigh(differences.T @ differences)  # scipy's would hold the GIL
    spread = np.maximum(spread, 0) / max(spread.mean(), 1e-12)
    floor = WHITENING_FLOOR + len(spread) / max(len(differences), 1)  # few pairs say little
    return np.asarray(directions * np.sqrt((1 + floor) / (spread + floor)), np.float32)
