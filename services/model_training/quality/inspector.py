"""The training service's answers about quality, and the caches behind them."""

import zlib
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import expit

from whichnext.services.model_training.geometry import Geometry
from whichnext.services.model_training.learner import Predictor, TrainingSet
from whichnext.services.model_training.quality import duplicates
from whichnext.services.model_training.quality.mistakes import Mistakes, mistakes
from whichnext.services.model_training.quality.novelty import REFERENCE, Novelty, PoolDistance
from whichnext.services.model_training.quality.survey import Survey, survey
from whichnext.shared.arrays import Array, largest
from whichnext.shared.cache import PerProject, bytes_in
from whichnext.shared.contracts.training import Groups, GroupsRequest, PredictRequest, Review, ReviewRequest
from whichnext.shared.vector_table import VectorReader

_SKETCHED_TOGETHER = 4096  # rows; half a megabyte


class Inspector:
    def __init__(self, reader: VectorReader, geometry: Callable[[str], Geometry]) -> None:
        self._reader, self._geometry = reader, geometry
        self._surveys: PerProject[Survey] = PerProject(2, 16, bytes_in)
        self._distances: PerProject[PoolDistance] = PerProject(2, 64, bytes_in)
        self._novelties: PerProject[Novelty] = PerProject(3, 64, bytes_in)
        self._mistakes: PerProject[Mistakes] = PerProject(2, 32, bytes_in)
        self._sketches: PerProject[tuple[Array, Array]] = PerProject(512, 128, lambda pair: bytes_in(*pair))

    def survey(self, geometry: str) -> Survey:
        return self._surveys.get(geometry, lambda: survey(self._geometry(geometry)))

    def reference(self, geometry: str) -> Array:
        """Rows of a fixed random sample of the pool."""
        return self._geometry(geometry).landmark_rows[:REFERENCE]

    def novelty(
        self, request: PredictRequest, geometry: str, labels: Callable[[], TrainingSet], predict: Predictor
    ) -> Novelty:
        read = partial(self._reader.read, request.table)

        def made() -> Novelty:
            data, pool = labels(), self._distances.get(geometry, lambda: PoolDistance(self._geometry(geometry), read))
            return Novelty(data, data.recurring("reference", self.reference(geometry)), predict, pool, read)

        return self._novelties.get(request.model, made)

    def review(self, request: ReviewRequest, data: TrainingSet) -> Review:
        found = self._mistakes.get(request.model, lambda: mistakes(data))
        wanted = np.flatnonzero(~np.isin(data.rows, request.confirmed) & (found.log_odds > -np.inf))
        worst = wanted[largest(found.log_odds[wanted], request.count)]
        labels, suggested = data.labels[worst], found.suggested[worst]
        if data.tagged:
            suggested = labels ^ np.unpackbits(suggested, axis=1, count=data.classes).view(np.int8)
        chances = expit(found.log_odds[worst].astype(np.float64))
        return Review(rows=data.rows[worst], labels=labels, suggested=suggested, chances=chances)

    def groups(self, request: GroupsRequest) -> Groups:
        table, size = request.table, _SKETCHED_TOGETHER
        blocks = [self._sketched(request, start, min(start + size, table.rows)) for start in range(0, table.rows, size)]
        sketches, sums = (np.concatenate(column)[request.rows] for column in zip(*blocks, strict=True))
        return Groups(leaders=duplicates.groups(sketches, self.survey(request.geometry).near), checksums=sums)

    def _sketched(self, request: GroupsRequest, start: int, end: int) -> tuple[Array, Array]:
        def made() -> tuple[Array, Array]:
            geometry, rows, sketches = self._geometry(request.geometry), np.arange(start, end), []
            sums: list[int] = []
            for part in request.table.chunks(len(rows)):
                vectors = self._reader.read(request.table, rows[part])
                sketches.append(duplicates.sketched(geometry.own(vectors)))
                sums += map(zlib.crc32, vectors)
            return np.concatenate(sketches), np.array(sums, np.uint32)

        return self._sketches.get((request.geometry, start, end), made)
