"""A place in the store for work that would be slow to repeat after a restart. Losing it changes no result."""

from contextlib import suppress
from dataclasses import dataclass

from whichnext.shared.arrays import Array
from whichnext.shared.errors import Unavailable
from whichnext.shared.store import Store


@dataclass(frozen=True)
class Shelf:
    """It holds one set of arrays. Their `mark` names all that they were made from."""

    store: Store
    key: str

    def put(self, mark: str, arrays: dict[str, Array]) -> None:
        with suppress(Unavailable):
            self.store.put_arrays(self.key, arrays, {"mark": mark})

    def get(self, mark: str) -> dict[str, Array] | None:
        with suppress(Unavailable):
            if self.store.has(self.key):
                arrays, notes = self.store.get_arrays(self.key)
                return arrays if notes["mark"] == mark else None
        return None
