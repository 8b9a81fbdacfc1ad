"""The exploration side of the model-training service."""

from whichnext.shared.store import Store


class ExplorationService:
    def __init__(self, store: Store) -> None:
        self._store = store
