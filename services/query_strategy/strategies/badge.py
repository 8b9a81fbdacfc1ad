"""BADGE (Ash et al., 2020): k-means++ seeding among the gradients of the last layer."""

from collections.abc import Iterator

import numpy as np

from whichnext.services.query_strategy.strategy import Pick, Query, Strategy, odds
from whichnext.shared.contracts.wire import BOTH_TASKS


def _select(query: Query) -> Iterator[Pick]:
    """A gradient is (p - e_ŷ) ⊗ x, so inner products factor and the gradients are never built."""
    features, errors = query.evidence.features, query.evidence.probabilities.copy()
    errors -= errors >= 0.5 if query.evidence.tagged else errors.argmax(axis=1)[:, None] == np.arange(errors.shape[1])
    lengths = (errors**2).sum(axis=1) * (features**2).sum(axis=1)
    distance, free = np.full(len(errors), np.inf), np.ones(len(errors), bool)
    pick = int(lengths.argmax())
    while True:
        yield Pick(pick, f"Would move the model in a direction new to this batch: {odds(query.evidence, pick)}.")
        products = (errors @ errors[pick]) * (features @ features[pick])
        distance = np.minimum(distance, np.maximum(lengths + lengths[pick] - 2 * products, 0))
        free[pick] = False
        chances = (distance + 1e-30) * free
        pick = int(query.random.choice(len(chances), p=chances / chances.sum()))


BADGE = Strategy("Large and diverse gradients.", ("probabilities", "features"), _select, tasks=BOTH_TASKS)
