"""Pools of any size that behave somewhat like embeddings: overlapping classes with a decaying spectrum."""

import time

import numpy as np

from benchmarks import server
from whichnext.shared.arrays import unit

DIMENSIONS = 768
BLOCK = 50_000


def label_of(image_id, classes):
    return str(int(image_id) % classes)


def block(start, count, classes):
    shape = np.random.default_rng(0)
    centres = shape.standard_normal((classes, DIMENSIONS), np.float32)
    mixing = shape.standard_normal((64, DIMENSIONS), np.float32) / np.sqrt(np.arange(1, 65, dtype=np.float32))[:, None]
    random = np.random.default_rng([1, start])
    noise = random.standard_normal((count, 64), np.float32) @ mixing + random.standard_normal(
        (count, DIMENSIONS), np.float32
    )
    return unit(0.2 * centres[np.arange(start, start + count) % classes] + noise)


def fill(http, size, classes, labels):
    """The first `labels` items are labelled, which covers the classes evenly."""
    http.put("/projects/default", json={"classes": [*map(str, range(classes))], "encoder": "external"})
    for start in range(0, size, BLOCK):
        count = min(BLOCK, size - start)
        server.add_vectors(http, np.arange(start, start + count).astype(str), block(start, count, classes))
    server.post_labels(http, {str(i): label_of(i, classes) for i in range(labels)})


def matrix(size, classes):
    return np.vstack([block(start, min(BLOCK, size - start), classes) for start in range(0, size, BLOCK)])


def labelled_matrix(size, classes, labels):
    """What `fill` loads, as the peer takes it: the vectors, and labels that are NaN where unknown."""
    known = np.full(size, np.nan)
    known[:labels] = np.arange(labels) % classes
    return matrix(size, classes), known


def timed_round(http, batch, classes, **request):
    """Label a batch and get the next ten. Gives those, and the seconds that it took."""
    started = time.perf_counter()
    server.post_labels(http, {i: label_of(i, classes) for i in batch}, request.get("annotator"))
    return server.next_ids(http, 10, **request), time.perf_counter() - started
