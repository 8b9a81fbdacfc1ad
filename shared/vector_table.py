"""Reading vectors by row from a project's memory-mapped shards."""

from collections.abc import Iterator

import numpy as np

from whichnext.shared.array_files import cut_short
from whichnext.shared.arrays import Array
from whichnext.shared.cache import Recent
from whichnext.shared.contracts.wire import Wire
from whichnext.shared.store import Store

_CHUNK_BYTES = 16 * 1024 * 1024


class VectorTable(Wire):
    """Rows are numbered once and never change; only the files that hold them do."""

    dimensions: int
    rows: int
    starts: list[int]  # each shard's first row, ascending
    keys: list[str]

    def chunk_rows(self) -> int:
        """Few enough to work on in memory."""
        return max(1, min(2048, _CHUNK_BYTES // (4 * max(self.dimensions, 1))))

    def chunks(self, count: int) -> Iterator[slice]:
        """Slices of that length over `count` rows."""
        step = self.chunk_rows()
        return (slice(start, start + step) for start in range(0, count, step))


class VectorReader:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._maps: Recent[Array] = Recent(200)  # each map holds a file open

    def read(self, table: VectorTable, rows: Array, columns: slice = slice(None)) -> Array:
        """[len(rows), dimensions] in float32."""
        result = np.empty((len(rows), len(range(table.dimensions)[columns])), np.float32)
        shards = np.searchsorted(table.starts, rows, side="right") - 1
        for shard in np.unique(shards):
            here = shards == shard
            result[here] = self._mapped(table.keys[shard])[rows[here] - table.starts[shard], columns]
        return result

    def _mapped(self, key: str) -> Array:
        matrix = self._maps.get(key, lambda: self._store.map_matrix(key))
        if not cut_short(matrix):
            return matrix
        self._maps.evict(lambda cached: cached == key)
        return self._store.map_matrix(key)
