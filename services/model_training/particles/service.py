"""The detection side of the model-training service."""

from whichnext.shared.store import Store


class DetectionService:
    def __init__(self, store: Store) -> None:
        self._store = store
