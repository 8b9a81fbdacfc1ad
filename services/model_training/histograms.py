"""Cosines between very long vectors, such as Fisher vectors: the Gram matrix, filled in as it is asked for."""

import threading
from dataclasses import dataclass, replace

import numpy as np

from whichnext.shared.arrays import Array, unit
from whichnext.shared.vector_table import VectorReader, VectorTable

_SLOTS = 8192
_BLOCK_NUMBERS = 32_000_000
# Whole-numbered vectors of this length have exact inner products in single precision, in any order of addition.
LENGTH = 4000


class Gram:
    """The cosines that were computed between rows of one table."""

    def __init__(self, reader: VectorReader) -> None:
        self.reader = reader
        self._lock = threading.Lock()
        self._forget()

    def between(self, first: "Histograms", second: "Histograms") -> Array:
        if len(first.values) + len(second.values) > _SLOTS:
            return _cosines(first, second)
        with self._lock:
            if len(self._slots.keys() | {*first.values.tolist(), *second.values.tolist()}) > _SLOTS:
                self._forget()
            a, b = (
                np.array([self._slots.setdefault(row, len(self._slots)) for row in side.values.tolist()], np.int64)
                for side in (first, second)
            )
            # New columns first: in a round of labelling, the few new labels are all that is missing.
            for share in (0.5, 0):
                missing = ~self._known[np.ix_(a, b)]
                columns = missing.sum(axis=0) > share * len(a)
                rows = np.flatnonzero(missing[:, columns].any(axis=1))
                block = _cosines(first[rows], second[columns])
                for where, values in ((np.ix_(a[rows], b[columns]), block), (np.ix_(b[columns], a[rows]), block.T)):
                    self._values[where], self._known[where] = values, True
            return self._values[np.ix_(a, b)]

    def _forget(self) -> None:
        self._slots: dict[int, int] = {}
        self._values, self._known = np.zeros((_SLOTS, _SLOTS), np.float32), np.zeros((_SLOTS, _SLOTS), bool)


@dataclass(frozen=True)
class Histograms:
    gram: Gram
    table: VectorTable
    values: Array  # [N] rows of the table, or [N, dimensions] vectors that are not in it

    def __getitem__(self, which: Array | slice) -> "Histograms":
        return replace(self, values=self.values[which])

    def cosines(self, other: "Histograms") -> Array:
        stored = self.values.ndim == other.values.ndim == 1
        return self.gram.between(self, other) if stored else _cosines(self, other)

    def rounded(self) -> Array:
        vectors = unit(self.gram.reader.read(self.table, self.values) if self.values.ndim == 1 else self.values)
        vectors *= LENGTH
        return np.asarray(np.rint(vectors, out=vectors), np.float32)


def _cosines(first: Histograms, second: Histograms) -> Array:
    result = np.empty((len(first.values), len(second.values)), np.float32)
    step = _BLOCK_NUMBERS // first.table.dimensions
    for start in range(0, len(second.values), step):
        columns = second[start : start + step].rounded().T
        for part in first.table.chunks(len(result)):
            result[part, start : start + step] = first[part].rounded() @ columns
    return result / np.float32(LENGTH**2)
