"""The exploration side of the model-training service."""

import numpy as np

from whichnext.services.model_training import layout
from whichnext.services.model_training.geometry import Geometry
from whichnext.shared.arrays import TINY, Array, largest, unit
from whichnext.shared.cache import PerProject, bytes_in
from whichnext.shared.contracts.exploration import MapRequest, Nearest, NearestRequest, Positions
from whichnext.shared.foreground import foreground
from whichnext.shared.store import Store
from whichnext.shared.vector_table import VectorReader


class ExplorationService:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._reader = VectorReader(store)
        self._geometries: PerProject[Geometry] = PerProject(1, 32, bytes_in)
        self._maps: PerProject[tuple[Array, Array]] = PerProject(2, 64, lambda pair: bytes_in(*pair))

    def lay_out(self, request: MapRequest) -> Positions:
        def shaped() -> tuple[Array, Array]:
            points = self._points(request, request.sample)
            return points, layout.lay_out(points)

        with foreground():
            points, at = self._maps.get((request.geometry, request.sample.tobytes()), shaped)
            if len(request.others):
                at = np.concatenate([at, layout.beside(self._points(request, request.others), points, at)])
        return Positions(values=np.column_stack([at.real, at.imag]).clip(0, 1))

    def nearest(self, request: NearestRequest) -> Nearest:
        """Exact, over the whole table, a chunk at a time."""
        table, query = request.table, unit(request.query.astype(np.float32))
        rows, cosines = np.arange(table.rows), np.empty(table.rows, np.float32)
        with foreground():
            for part in table.chunks(table.rows):
                vectors = self._reader.read(table, rows[part], slice(request.start, request.start + len(query)))
                cosines[part] = vectors @ query / (np.sqrt(np.einsum("ij,ij->i", vectors, vectors)) + TINY)
        best = largest(cosines, request.count)
        return Nearest(rows=best, cosines=cosines[best])

    def _points(self, request: MapRequest, rows: Array) -> Array:
        geometry = self._geometries.get(request.geometry, lambda: Geometry.load(self._store, request.geometry))
        placed = (
            geometry.place(self._reader.read(request.table, rows[part])) for part in request.table.chunks(len(rows))
        )
        return np.concatenate([part.features[:, : geometry.own_width] for part in placed])
