"""Array types, and the few numeric steps that several services take."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

TINY = 1e-12


def unit(vectors: Array) -> Array:
    """Rows scaled to length one; a zero row stays zero."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    return np.asarray(vectors / np.maximum(lengths, TINY))


def squared_distances(a: Array, b: Array, squares_b: Array | None = None) -> Array:
    """[len(a), len(b)] squared Euclidean distances, never negative. `squares_b` are b's squared lengths, if known."""
    result: Array = a @ b.T
    result *= -2
    result += np.einsum("ij,ij->i", a, a)[:, None]
    result += np.einsum("ij,ij->i", b, b) if squares_b is None else squares_b
    np.maximum(result, 0, out=result)
    return result


def best_two(scores: Array) -> tuple[Array, Array]:
    """Each row's best and second-best column. With one column they are the same."""
    first = scores.argmax(axis=1)
    rest = scores.astype(np.float32)
    rest[np.arange(len(scores)), first] = -np.inf
    return first, rest.argmax(axis=1)


def top_gap(scores: Array) -> Array:
    """Each row's best score less its second best."""
    first, second = best_two(scores)
    rows = np.arange(len(scores))
    return np.asarray(scores[rows, first] - scores[rows, second])


def margin(probabilities: Array, *, tagged: bool) -> Array:
    """Each row's gap between its two best classes, or between yes and no for its most doubtful tag."""
    return np.asarray(np.abs(2 * probabilities - 1).min(axis=1)) if tagged else top_gap(probabilities)


def shared_start(a: Array, b: Array) -> int:
    """How many leading rows two matrices have in common."""
    count = min(len(a), len(b))
    return int(np.append((a[:count] == b[:count]).all(axis=1), False).argmin())


def true_columns(marks: Array) -> list[list[int]]:
    """For each row, the columns that are marked."""
    found: list[list[int]] = [[] for _ in marks]
    for row, column in np.argwhere(marks).tolist():
        found[row].append(column)
    return found


def largest(values: Array, count: int) -> Array:
    """Positions of the `count` largest values, largest first; ties keep their order."""
    return np.argsort(-values, kind="stable")[:count]
