"""Which rows of a large pool the next round should see, beyond its window."""

import numpy as np

from whichnext.services.model_training.learner import TrainingSet
from whichnext.shared.arrays import Array, largest, top_gap, unit
from whichnext.shared.vector_table import VectorReader, VectorTable

_RARE_SHARE = 0.25  # of an even share of the candidates
_MOST_RARE = 8
_SEARCHED_NUMBERS = 12_000_000  # in each round


def rare_classes(data: TrainingSet, scores: Array, target: int | None) -> Array:
    """The target, or the labelled classes that the model finds least of."""
    if target is not None:
        return np.array([target])
    found = scores.sum(axis=0) if data.tagged else np.bincount(scores.argmax(axis=1), minlength=data.classes)
    labelled = np.flatnonzero(data.counts())
    rare = labelled[found[labelled] < _RARE_SHARE * len(scores) / max(len(labelled), 1)]
    return np.asarray(rare[largest(-found[rare], _MOST_RARE)])


def carried(data: TrainingSet, rows: Array, scores: Array, rare: Array, found: Array, count: int) -> Array:
    """What the search found, the likeliest of each rare class, and then the most doubtful."""
    likeliest = [rows[largest(scores[:, label], count // 4 // len(rare))] for label in rare]
    doubt = (scores * (1 - scores)).sum(axis=1) if data.tagged else -top_gap(scores)
    ordered = np.concatenate([found, *likeliest, rows[largest(doubt, count)]])
    return np.array(list(dict.fromkeys(ordered.tolist()))[:count], np.int64)


def search(
    reader: VectorReader, table: VectorTable, width: int, data: TrainingSet, rare: Array, turn: int, count: int
) -> Array:
    """The neighbours of rare classes' labels within one stretch of the table, a further one each turn.

    It compares only the first `width` raw numbers, so it covers far more rows than the window does.
    """
    rare = rare[data.counts()[rare] > 0]
    if not len(rare):
        return np.empty(0, np.int64)
    size, columns = min(table.rows, _SEARCHED_NUMBERS // width), slice(width)
    rows = np.setdiff1d((turn * size + np.arange(size)) % table.rows, data.rows)
    vectors = reader.read(table, rows, columns)
    centre = vectors.mean(axis=0) if len(rows) else 0
    examples = [reader.read(table, data.rows[data.members(label)][-64:], columns) - centre for label in rare]
    vectors -= centre
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors)) + 1e-12
    closeness = np.stack([unit(example).mean(axis=0) for example in examples]) @ vectors.T / lengths
    return np.concatenate([rows[largest(row, count // len(rare))] for row in closeness])
