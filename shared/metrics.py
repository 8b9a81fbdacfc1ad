"""The process's Prometheus registry. In one process, it holds the metrics of all four services."""

from collections.abc import Sequence
from typing import TypeVar

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

NAMESPACE = "whichnext"
SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)

REGISTRY = CollectorRegistry()
ProcessCollector(namespace=NAMESPACE, registry=REGISTRY)

_M = TypeVar("_M", Counter, Gauge, Histogram)
_OF_PROJECTS: list[Counter | Gauge | Histogram] = []


def counter(name: str, meaning: str, *labels: str) -> Counter:
    return _noted(Counter(name, meaning, labels, namespace=NAMESPACE, registry=REGISTRY), labels)


def gauge(name: str, meaning: str, *labels: str) -> Gauge:
    return _noted(Gauge(name, meaning, labels, namespace=NAMESPACE, registry=REGISTRY), labels)


def histogram(name: str, meaning: str, *labels: str, buckets: Sequence[float] = SECONDS) -> Histogram:
    return _noted(Histogram(name, meaning, labels, namespace=NAMESPACE, registry=REGISTRY, buckets=buckets), labels)


def forget(project: str) -> None:
    """Drop its series, which a later project of the same name would inherit."""
    for metric in _OF_PROJECTS:
        metric.remove_by_labels({"project": project})


def _noted(metric: _M, labels: Sequence[str]) -> _M:
    if "project" in labels:
        _OF_PROJECTS.append(metric)
    return metric
