"""Random sampling: the baseline that every other strategy must beat."""

from whichnext.services.query_strategy.strategy import Pick, Query, Strategy
from whichnext.shared.contracts.wire import BOTH_TASKS


def _select(query: Query) -> list[Pick]:
    return [Pick(index, "Drawn at random.") for index in range(query.count)]  # the candidates come shuffled


RANDOM = Strategy("A seeded shuffle: passive learning.", (), _select, tasks=BOTH_TASKS)
