"""What any number of labels say about a fixed support."""

import threading
from dataclasses import replace

import numpy as np
from scipy.linalg.blas import dsyrk

from whichnext.services.model_training.gp.support import Support
from whichnext.services.model_training.learner import TrainingSet
from whichnext.services.model_training.neighbours import sums_by
from whichnext.shared.arrays import Array, shared_start
from whichnext.shared.store import digest

_KERNEL_GRID, _PRIOR_GRID = 2.0**21, 2.0**11
_EXACT_TERMS = 2**11 - 1  # products of two kernel values whose sum a double holds
_BLOCK = 500  # dsyrk holds the GIL
_WORTH_SHELVING = 5_000  # terms: the most that a restart has to add again


class Sums:
    """Σ k kᵀ and Σ k yᵀ over labels, where k is a label's kernel with the support.

    Their terms are rounded to a grid on which sums of two million are exact. So labels can be added and taken
    away in any order, a correction costs two terms, and no result depends on what was summed before.
    """

    def __init__(self, support: Support) -> None:
        self._support, self._lock = support, threading.Lock()
        self._seen: TrainingSet | None = None
        self._unshelved = 0

    def over(self, data: TrainingSet, name_weight: float) -> tuple[Array, Array]:
        """The first has only its lower half. In the second, y is as `targets.residuals` gives it."""
        with self._lock:
            seen, self._seen = self._seen, None  # so that a failure leaves nothing half done
            seen = seen or self._from_shelf(data)
            gone, new = _changes(seen or data[:0], data)
            # `data` may come with an older table of vectors, and `seen` with one whose files have been merged since.
            if seen is None or len(gone) + len(new) >= len(data) or gone.rows.max(initial=0) > data.rows.max():
                self._clear(data)
                gone, new = data[:0], data
            for labels, sign in ((replace(gone, locate=data.locate), -1), (new, 1)):
                for start in range(0, len(labels), _BLOCK):
                    self._add(labels[start : start + _BLOCK], sign)
            self._seen = data
            self._unshelved += len(gone) + len(new)
            if self._unshelved >= _WORTH_SHELVING:
                self._shelve(data)
            inner = self._by_class - (1 - name_weight) * self._by_class.mean(axis=0) - name_weight * self._by_prior
            return self._whole + self._outer, inner.T

    def _shelve(self, data: TrainingSet) -> None:
        if data.shelf:
            lower = np.tri(len(self._support), dtype=bool)
            squares = {"whole": self._whole[lower], "outer": self._outer[lower], "terms": np.array([self._terms])}
            rest = {"by_class": self._by_class, "by_prior": self._by_prior, "rows": data.rows, "labels": data.labels}
            data.shelf.put(self._mark(data), squares | rest)
        self._unshelved = 0

    def _from_shelf(self, data: TrainingSet) -> TrainingSet | None:
        """The labels that were summed, if there are sums to go on from."""
        if not (kept := data.shelf and data.shelf.get(self._mark(data))):
            return None
        self._clear(data)
        lower = np.tri(len(self._support), dtype=bool)
        self._whole[lower], self._outer[lower], self._terms = kept["whole"], kept["outer"], kept["terms"].item()
        self._by_class[:], self._by_prior[:] = kept["by_class"], kept["by_prior"]
        return replace(data, rows=kept["rows"], labels=kept["labels"])

    def _mark(self, data: TrainingSet) -> str:
        support = (digest(array.tobytes()) for array in (self._support.kernel.scale, self._support.scaled))
        return repr((data.context, data.classes, *support, _KERNEL_GRID, _PRIOR_GRID))

    def _clear(self, data: TrainingSet) -> None:
        size, named = len(self._support), data[:0].points().prior is not None
        # Σ k kᵀ needs more digits than a double has, so its whole part is carried over from time to time.
        self._whole, self._outer = (np.zeros((size, size), kind, order="F") for kind in (np.float32, np.float64))
        self._terms = 0
        self._by_class = np.zeros((data.classes, size))
        self._by_prior = np.zeros((data.classes if named else 1, size))

    def _add(self, labels: TrainingSet, sign: int) -> None:
        points = labels.points()
        similar = _on_grid(self._support.similar(points), _KERNEL_GRID)
        if self._terms + len(labels) > _EXACT_TERMS:
            carried = np.rint(self._outer)
            self._outer -= carried
            self._whole += carried
            self._terms = 0
        self._terms += len(labels)
        self._outer = dsyrk(sign, similar.T, 1, self._outer, lower=True, overwrite_c=True)
        present, which = np.unique(labels.labels, return_inverse=True)
        self._by_class[present] += sign * sums_by(which, similar, len(present))
        if points.prior is not None:
            self._by_prior += sign * _on_grid(points.prior, _PRIOR_GRID).T @ similar


def _on_grid(values: Array, grid: float) -> Array:
    return np.asarray(np.rint(values * np.float32(grid)) * np.float32(1 / grid), np.float64)


def _changes(before: TrainingSet, after: TrainingSet) -> tuple[TrainingSet, TrainingSet]:
    """The labels to take away, and those to add."""
    start = shared_start(*(np.column_stack([data.rows, data.labels]) for data in (before, after)))
    pairs = [data.rows[start:] * data.classes + data.labels[start:] for data in (before, after)]
    distinct, which = np.unique(np.concatenate(pairs), return_inverse=True)
    more = np.bincount(which, np.repeat([-1, 1], [*map(len, pairs)])).astype(np.int64)

    def labels(data: TrainingSet, times: Array) -> TrainingSet:
        rows, classes = np.divmod(np.repeat(distinct, times.clip(0)), data.classes)
        return replace(data, rows=rows, labels=classes)

    return labels(before, -more), labels(after, more)
