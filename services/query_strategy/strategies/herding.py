"""Greedy maximum coverage under a Gaussian kernel: MaxHerding and uncertainty herding (Bae et al., 2024, 2025)."""

import heapq
from collections.abc import Iterator

import numpy as np

from whichnext.services.query_strategy.strategy import Pick, Query, Strategy, odds
from whichnext.shared.arrays import Array, margin, squared_distances
from whichnext.shared.contracts.wire import BOTH_TASKS

RADIUS = 1.0


def herd(features: Array, covered: Array, weights: Array, radius: float) -> Iterator[int]:
    """Coverage is submodular, so an old gain is an upper bound and few need computing again."""
    kernel = squared_distances(features, features)
    kernel *= np.float32(-1 / radius**2)
    np.exp(kernel, out=kernel)
    cover = np.exp(-squared_distances(features, covered).min(axis=1, initial=np.inf) / np.float32(radius**2))
    weights = weights.astype(np.float32)

    def loss(index: int) -> tuple[float, int]:
        return -float(np.maximum(kernel[index] - cover, 0) @ weights), index

    heap = sorted(map(loss, range(len(features))))
    while heap:
        fresh = loss(heapq.heappop(heap)[1])
        if heap and fresh > heap[0]:
            heapq.heappush(heap, fresh)
            continue
        yield fresh[1]
        cover = np.maximum(cover, kernel[fresh[1]])


def _herding(query: Query) -> Iterator[Pick]:
    features = query.evidence.features
    for index in herd(features, query.evidence.covered(), np.ones(len(features)), RADIUS):
        yield Pick(index, "Covers the most of what no label is near yet.")


def _uncertainty_herding(query: Query) -> Iterator[Pick]:
    evidence = query.evidence
    doubt = 1 - margin(evidence.probabilities, tagged=evidence.tagged)
    for index in herd(evidence.features, evidence.covered(), doubt, _shrunk_radius(evidence.labelled_features)):
        yield Pick(index, f"Covers the most doubt that no label is near yet: {odds(evidence, index)}.")


def _shrunk_radius(labelled: Array) -> float:
    """The least distance between two labelled images. One near-duplicate pair would collapse it, hence the floor."""
    if len(labelled) < 2:
        return RADIUS
    distances = squared_distances(labelled, labelled)
    np.fill_diagonal(distances, np.inf)
    nearest = np.sqrt(distances.min(axis=1))
    return float(max(nearest.min(), np.median(nearest) / 2, RADIUS / 4))


HERDING = Strategy("The most coverage of the pool.", ("features",), _herding, tasks=BOTH_TASKS)
UNCERTAINTY_HERDING = Strategy(
    "The most coverage of the model's doubt.", ("features", "probabilities"), _uncertainty_herding, tasks=BOTH_TASKS
)
