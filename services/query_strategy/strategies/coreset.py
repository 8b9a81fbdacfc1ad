"""Greedy k-centre (Sener and Savarese, 2018)."""

from collections.abc import Iterator

import numpy as np

from whichnext.services.query_strategy.strategy import Pick, Query, Strategy
from whichnext.shared.arrays import squared_distances
from whichnext.shared.contracts.wire import BOTH_TASKS


def _select(query: Query) -> Iterator[Pick]:
    evidence, features = query.evidence, query.evidence.features
    distance = squared_distances(features, evidence.covered()).min(axis=1, initial=np.inf)
    while True:
        pick = int(distance.argmax())
        first = np.isinf(distance[pick])
        yield Pick(pick, "A starting point." if first else "The farthest from every image asked about so far.")
        distance = np.minimum(distance, squared_distances(features, features[pick, None])[:, 0])
        distance[pick] = -1


CORESET = Strategy("The farthest from all labelled images.", ("features",), _select, tasks=BOTH_TASKS)
