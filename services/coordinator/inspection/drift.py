"""What a project's latest predictions looked like, beside its pool. Kept in memory, and summed up when scraped."""

import threading
from collections import Counter, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.models import verdicts, versions
from whichnext.services.coordinator.vectors import spaces
from whichnext.shared import metrics
from whichnext.shared.api.models import Prediction
from whichnext.shared.cache import Recent
from whichnext.shared.contracts.training import PredictRequest
from whichnext.shared.errors import WhichnextError

WINDOW = 1_000
CLASSES = 20
OTHERS = " others"  # no class's name starts with a space

_CONFIDENCE = metrics.histogram(
    "prediction_confidence", "Confidence of predictions.", "project", buckets=(*np.arange(1, 10) / 10, 0.95, 0.99, 1)
)


class _Seen(NamedTuple):
    names: list[str]  # the class, or the tags
    distance: float
    novel: bool


@dataclass(frozen=True)
class Drift:
    predictions: int
    distance: float
    novel_share: float
    mix_shift: float
    shares: dict[str, tuple[float, float]]  # in the traffic and in the pool


_lock = threading.Lock()
_traffic: dict[str, tuple[list[str], deque[_Seen]]] = {}  # the classes and the latest predictions, by the project's uid
_pool_shares: Recent[dict[str, float]] = Recent(256)


def observe(project: Project, version: Record, items: Sequence[Prediction], distances: Sequence[float | None]) -> None:
    """A version with other classes starts the window afresh."""
    confidences, seen = _CONFIDENCE.labels(project.name), []
    for item, distance in zip(items, distances, strict=True):
        if item.confidence is not None:
            confidences.observe(item.confidence)
        if distance is not None:
            seen.append(_Seen(item.labels or [] if item.label is None else [item.label], distance, bool(item.novel)))
    with _lock:
        if project.uid not in _traffic or _traffic[project.uid][0] != version.classes:
            _traffic[project.uid] = version.classes, deque(maxlen=WINDOW)
        _traffic[project.uid][1].extend(seen)


def forget(project: Project) -> None:
    _CONFIDENCE.remove(project.name)
    with _lock:
        _traffic.pop(project.uid, None)


def of(backend: Backend, projects: Sequence[Project]) -> dict[str, Drift]:
    """By name, for those that have traffic for the classes of the version that serves now."""
    watched = {project.id: project for project in projects if project.uid in _traffic}
    with backend.db.read() as connection:
        serving = versions.serving(connection, [*watched])
    found = {}
    for version in serving:
        with suppress(WhichnextError):  # the other metrics matter most while a worker is down
            if drift := _drift(backend, project := watched[version.project_id], version):
                found[project.name] = drift
    return found


def _drift(backend: Backend, project: Project, version: Record) -> Drift | None:
    with _lock:
        classes, window = _traffic.get(project.uid, (None, ()))
        latest = list(window)
    if not latest or classes != version.classes:
        return None
    ours = _pool_shares.get(version.key, lambda: _in_the_pool(backend, version))
    counts = Counter(name for seen in latest for name in seen.names)
    shares = {name: (counts[name] / len(latest), share) for name, share in ours.items()}
    # The total variation distance, written so that it lies between 0 and 1 for tags too.
    shift = sum(abs(a - b) for a, b in shares.values()) / max(sum(map(sum, shares.values())), 1e-9)
    distance, novel = np.mean([seen[1:] for seen in latest], axis=0).tolist()
    return Drift(len(latest), distance, novel, shift, _bounded(shares))


def _in_the_pool(backend: Backend, version: Record) -> dict[str, float]:
    """As the version predicts it, since the labels are no fair sample."""
    with backend.db.read() as connection:
        table = spaces.table(connection, spaces.load(connection, version.space_id))
    scores = backend.training.predict(PredictRequest(model=version.key, table=table)).values
    shares = verdicts.decided(version, scores).sum(axis=0) / max(len(scores), 1)
    return dict(zip(version.classes, shares.tolist(), strict=True))


def _bounded(shares: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
    """Half are the pool's largest classes, and half those that have moved most."""
    ranked = sorted(shares, key=lambda name: -shares[name][1])
    ranked[CLASSES // 2 :] = sorted(ranked[CLASSES // 2 :], key=lambda name: -abs(shares[name][0] - shares[name][1]))
    shown = {name: shares[name] for name in ranked[:CLASSES]}
    if rest := [shares[name] for name in ranked[CLASSES:]]:
        shown[OTHERS] = sum(traffic for traffic, _ in rest), sum(pool for _, pool in rest)
    return shown
