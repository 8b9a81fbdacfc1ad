"""A cache of where the pool's rows stand in one geometry, bounded in bytes."""

import threading
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from whichnext.services.model_training.geometry import Geometry, Placed
from whichnext.shared.arrays import Array
from whichnext.shared.cache import bytes_in
from whichnext.shared.vector_table import VectorReader, VectorTable

_BYTES = 128 * 1024 * 1024
_ahead = ThreadPoolExecutor(1, "placing")


class Placements:
    def __init__(self, geometry: Geometry, reader: VectorReader) -> None:
        self.geometry = geometry
        self._reader = reader
        empty = vars(geometry.place(np.empty((0, sum(view.size for view in geometry.views)), np.float32)))
        capacity = min(_BYTES // sum(array.shape[1] * array.itemsize for array in empty.values()), 100_000)
        self._slabs = {name: np.zeros((capacity, array.shape[1]), array.dtype) for name, array in empty.items()}
        self._rows = np.zeros(capacity, np.int64)
        self._used = np.zeros(capacity, np.int64)
        self._slots: dict[int, int] = {}
        self._clock = 0
        self._preparing: Future[object] | None = None
        self._lock = threading.Lock()

    @property
    def nbytes(self) -> int:
        """Slabs take memory only as far as they are filled."""
        filled = bytes_in(self._slabs) * len(self._slots) // len(self._rows)
        return filled + 3 * bytes_in(self.geometry) // 2  # some of the geometry is kept in double precision too

    def of(self, table: VectorTable, rows: Array, *, keep: bool = True) -> Placed:
        return Placed(**self._columns(table, rows, self._slabs, keep=keep))

    def landmarks_near(self, table: VectorTable, rows: Array) -> tuple[Array, Array]:
        """`index` and `weights` alone, which spares copying the features."""
        found = self._columns(table, rows, ("index", "weights"))
        return found["index"], found["weights"]

    def prepare(self, table: VectorTable, rows: Array) -> None:
        """Place them in the background, while people label. If that fails, they are placed when asked for."""
        if self._preparing is None or self._preparing.done():
            self._preparing = _ahead.submit(self._columns, table, rows, ())

    def _columns(self, table: VectorTable, rows: Array, names: Iterable[str], *, keep: bool = True) -> dict[str, Array]:
        with self._lock:
            slots = np.fromiter((self._slots.get(row, -1) for row in rows.tolist()), np.int64, len(rows))
            self._clock += 1
            self._used[slots[slots >= 0]] = self._clock
            result = {name: self._slabs[name][np.maximum(slots, 0)] for name in names}
        missing = np.flatnonzero(slots < 0)
        for part in table.chunks(len(missing)):
            placed = vars(self.geometry.place(self._reader.read(table, rows[missing[part]])))
            for name, values in result.items():
                values[missing[part]] = placed[name]
            if keep:
                self._remember(rows[missing[part]], placed)
        return result

    def _remember(self, rows: Array, placed: dict[str, Array]) -> None:
        with self._lock:
            new = list({row: at for at, row in enumerate(rows.tolist()) if row not in self._slots}.values())
            filled = len(self._slots)
            slots = np.arange(filled, min(filled + len(new), len(self._rows)))
            if short := len(new) - len(slots):
                oldest = np.argpartition(self._used[:filled], short - 1)[:short]
                for row in self._rows[oldest].tolist():
                    del self._slots[row]
                slots = np.r_[slots, oldest]
            self._rows[slots], self._used[slots] = rows[new], self._clock
            self._slots.update(zip(rows[new].tolist(), slots.tolist(), strict=True))
            for name, slab in self._slabs.items():
                slab[slots] = placed[name][new]
