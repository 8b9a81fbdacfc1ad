"""Naming the objects that drove a prediction, whatever the learner."""

from collections.abc import Callable, Sequence

import numpy as np

from whichnext.services.coordinator.catalog.records import Record, Space
from whichnext.services.coordinator.db.database import chunks
from whichnext.services.coordinator.labelling import rules
from whichnext.services.coordinator.models import verdicts
from whichnext.shared.api.models import Influence, Prediction
from whichnext.shared.arrays import Array, largest

_TRIED = 8  # objects of one image, the surest first
_FAINTEST = 0.1
_SMALLEST_EFFECT = 0.001


def name(
    space: Space,
    version: Record,
    items: Sequence[Prediction],
    vectors: Sequence[Array | str],
    scores: Sequence[Array | None],
    predict: Callable[[Array], Array],
) -> None:
    """An object's effect is the mean of taking it away and of showing it alone, so that two alike both count."""
    names, columns = rules.objects_of(space.info)
    scored = [
        (item, vector, row)
        for item, vector, row in zip(items, vectors, scores, strict=True)
        if names and row is not None and not isinstance(vector, str)
    ]
    for part in chunks(scored, 128):
        tried = [[i for i in largest(v[columns], _TRIED).tolist() if v[columns[i]] >= _FAINTEST] for _, v, _ in part]
        trials = [_trials(vector, columns, seen) for (_, vector, _), seen in zip(part, tried, strict=True)]
        outcomes = np.split(predict(np.concatenate(trials)), np.cumsum([*map(len, trials)])[:-1])
        for (item, vector, row), seen, outcome in zip(part, tried, outcomes, strict=True):
            given = verdicts.decided(version, row[None])[0]
            blank, without, alone = np.split(outcome[:, given].sum(axis=1), [1, 1 + len(seen)])
            effects = (row[given].sum() - without + alone - blank) / 2
            item.objects = [
                Influence(name=names[seen[i]], score=float(vector[columns[seen[i]]]), effect=float(effects[i]))
                for i in largest(effects, _TRIED).tolist()
                if effects[i] >= _SMALLEST_EFFECT
            ]


def _trials(vector: Array, columns: Array, seen: list[int]) -> Array:
    """The vector with none of the seen objects, then without each, then with each alone."""
    count, where = len(seen), columns[seen]
    trials = np.tile(vector.astype(np.float32), (1 + 2 * count, 1))
    trials[:, where] *= np.vstack([np.zeros((1, count)), 1 - np.eye(count), np.eye(count)])
    return trials
