"""Query synthesis (Wang et al., 2015). People cannot label a made-up point, so they get the image nearest to it."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np

from whichnext.services.query_strategy.strategy import Pick, Query, Strategy
from whichnext.shared.arrays import squared_distances


def _select(query: Query) -> Iterator[Pick]:
    """The point is midway between a labelled image and the nearest one of another class.

    Pairs of classes take turns, closest pairs of images first.
    """
    evidence, labelled, labels = query.evidence, query.evidence.labelled_features, query.evidence.labelled_classes
    apart = np.where(labels[:, None] == labels, np.inf, squared_distances(labelled, labelled))
    opposite = apart.argmin(axis=1)
    by_classes: dict[frozenset[int], list[frozenset[int]]] = {}
    turns: list[tuple[int, int, int]] = []
    for one in np.argsort(apart.min(axis=1), kind="stable").tolist():
        pair = frozenset((one, int(opposite[one])))
        earlier = by_classes.setdefault(frozenset(labels[list(pair)].tolist()), [])
        if pair not in earlier:
            turns.append((len(earlier), len(turns), one))
            earlier.append(pair)
    ends = np.array([one for *_, one in sorted(turns)[: query.count]])
    distances = squared_distances((labelled[ends] + labelled[opposite[ends]]) / 2, evidence.features)
    for one, row in cycle(zip(ends, distances, strict=True)):
        pick = int(row.argmin())
        first, second = evidence.classes[labels[one]], evidence.classes[labels[opposite[one]]]
        yield Pick(pick, f"The nearest image to a point midway between {first} and {second}.")
        distances[:, pick] = np.inf


SYNTHESIS = Strategy(
    "The image nearest to a point made midway between two classes.", ("features", "two_classes"), _select
)
