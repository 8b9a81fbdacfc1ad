"""The labelled points that a process compares others with."""

import threading
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whichnext.services.model_training.gp.kernel import Kernel, half_squares, similarity
from whichnext.services.model_training.learner import Points
from whichnext.shared.arrays import Array, shared_start
from whichnext.shared.cache import PerProject, bytes_in

_LONGEST_EXACT = 3.9  # see `snap`
_WORTH_KEEPING = 2**17  # kernel values
_ROOM = 256  # a table grows by so many rows or columns


@dataclass(frozen=True)
class Support:
    kernel: Kernel
    scaled: Array  # [M, D]

    @classmethod
    def of(cls, kernel: Kernel, points: Points) -> "Support":
        return cls(kernel, kernel.scaled(points.features))

    def __len__(self) -> int:
        return len(self.scaled)

    def similar(self, points: Points) -> Array:
        """[len(points), M] the kernel."""
        few, inexact = len(points) * len(self) < _WORTH_KEEPING, self._longest > _LONGEST_EXACT
        if points.recurring is None or few or inexact:
            return similarity(self.kernel.scaled(points.features), self.scaled, halves_b=self.halves)
        role, rows = points.recurring
        return _tables.get(role, _Table).similar(self, rows, points.features)

    @cached_property
    def halves(self) -> Array:
        return half_squares(self.scaled)

    @cached_property
    def _longest(self) -> float:
        return float(np.sqrt(2 * self.halves.max(initial=0)))


class _Table:
    """Kernel values from one round to the next, when only a few points and a few labels are new.

    A value depends on its two points alone, so keeping it changes no result.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._start(Kernel(np.empty(0, np.float32), 0))

    @property
    def nbytes(self) -> int:
        return bytes_in(self._scaled, self._values, self._support)

    def similar(self, support: Support, rows: Array, features: Array) -> Array:
        with self._lock:
            if not np.array_equal(support.kernel.scale, self._support.kernel.scale):
                self._start(support.kernel)
            try:
                return self._updated(support, rows, features)
            except BaseException:
                self._start(support.kernel)
                raise

    def _start(self, kernel: Kernel) -> None:
        self._scaled = np.empty((0, len(kernel.scale)), np.float32)
        self._support = Support(kernel, self._scaled)
        self._rows = np.empty(0, np.int64)  # that each slot holds, or -1
        self._halves = np.empty(0, np.float32)
        self._values = np.empty((0, 0), np.float32)

    def _updated(self, support: Support, rows: Array, features: Array) -> Array:
        distinct, first, each = np.unique(rows, return_index=True, return_inverse=True)
        count = len(support)
        self._make_room(len(distinct), count)
        order = np.argsort(self._rows)
        slots = order[np.searchsorted(self._rows, distinct, sorter=order).clip(max=len(order) - 1)]
        new = self._rows[slots] != distinct

        kept = shared_start(support.scaled, self._support.scaled)
        if 2 * np.count_nonzero(~new) < len(distinct) or 2 * kept < count:  # too little is worth keeping
            self._rows[:], new[:] = -1, True
        elif kept < count:
            added = slice(kept, count)
            self._values[:, added] = similarity(
                self._scaled, support.scaled[added], self._halves, support.halves[added]
            )
        self._support = support

        free = np.ones(len(self._rows), bool)
        free[slots[~new]] = False
        slots[new] = fresh = np.flatnonzero(free)[: np.count_nonzero(new)]
        scaled = support.kernel.scaled(features[first[new]])
        self._rows[fresh], self._scaled[fresh], self._halves[fresh] = distinct[new], scaled, half_squares(scaled)
        self._values[fresh, :count] = similarity(scaled, support.scaled, self._halves[fresh], support.halves)
        return np.asarray(self._values[slots[each], :count])

    def _make_room(self, rows: int, columns: int) -> None:
        more_rows, more_columns = (
            max(0, -(-wanted // _ROOM) * _ROOM - size)
            for wanted, size in zip((rows, columns), self._values.shape, strict=True)
        )
        if more_rows:
            self._rows = np.pad(self._rows, (0, more_rows), constant_values=-1)
            self._halves = np.pad(self._halves, (0, more_rows))
            self._scaled = np.pad(self._scaled, ((0, more_rows), (0, 0)))
        if more_rows or more_columns:
            self._values = np.pad(self._values, ((0, more_rows), (0, more_columns)))


_tables: PerProject[_Table] = PerProject(3, 128, lambda table: table.nbytes)
