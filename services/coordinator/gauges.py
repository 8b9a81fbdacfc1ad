"""Metrics that are read from the database when they are scraped."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from whichnext.services.coordinator import jobs, projects
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.db import schema
from whichnext.shared.metrics import NAMESPACE


class Gauges(Collector):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def collect(self) -> Iterator[Metric]:
        pool = _gauge("pool_images", "Images in a project: all, embedded, failed, leased.", "project", "state")
        labels = _gauge("labels", "Images that are labelled or skipped.", "project", "state")
        waiting = _gauge("embedding_queue_depth", "Images without a vector yet.", "project")
        serving = _gauge("serving_model_version", "The version that /predict answers with; 0 for none.", "project")
        for status in projects.every(self._backend).items:
            counts = status.counts
            pool.add_metric([status.name, "all"], counts.images)
            for family, states in ((pool, ("embedded", "failed", "leased")), (labels, ("labeled", "skipped"))):
                for state in states:
                    family.add_metric([status.name, state], getattr(counts, state))
            waiting.add_metric([status.name], counts.images - counts.embedded - counts.failed)
            serving.add_metric([status.name], status.model_version or 0)
        queued = _gauge("job_queue_depth", "Jobs that are queued or running.", "kind")
        with self._backend.db.read() as connection:
            for kind in (jobs.IMPORT, jobs.EMBED):
                depth = select(func.count()).where(schema.jobs.c.kind == kind, jobs.OPEN)
                queued.add_metric([kind], connection.execute(depth).scalar_one())
        yield from (pool, labels, waiting, serving, queued)


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"{NAMESPACE}_{name}", meaning, labels=labels)
