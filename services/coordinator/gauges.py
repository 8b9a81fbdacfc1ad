"""Metrics that are read from the database when they are scraped."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from whichnext.services.coordinator.access import quotas
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.background import jobs
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.db import schema
from whichnext.services.coordinator.images import tallies
from whichnext.services.coordinator.inspection import drift
from whichnext.shared.metrics import NAMESPACE

_DRIFT = {
    "predictions": "How many of the latest predictions the drift metrics describe.",
    "distance": "The mean distance of the latest predicted images from the pool; the pool's own give 1.",
    "novel_share": "The share of the latest predicted images that fit no class.",
    "mix_shift": "How far their class mix is from the pool's: 0 for the same, 1 for no class in common.",
}


class Gauges(Collector):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def collect(self) -> Iterator[Metric]:
        pool = _gauge("pool_images", "Images in a project: all, embedded, failed, leased.", "project", "state")
        labels = _gauge("labels", "Images that are labelled or skipped.", "project", "state")
        waiting = _gauge("embedding_queue_depth", "Images without a vector yet.", "project")
        serving = _gauge("serving_model_version", "The version that /predict answers with; 0 for none.", "project")
        usage = _gauge("project_usage", "What a project holds, in images and in bytes.", "project", "resource")
        quota = _gauge("project_quota", "What it may hold, where that is limited.", "project", "resource")
        queued = _gauge("job_queue_depth", "Jobs that are queued or running.", "kind")
        with self._backend.db.read() as connection:
            projects = records.every(connection)
            every_count = tallies.counts(connection, [project.id for project in projects])
            for kind in (jobs.IMPORT, jobs.EMBED):
                depth = select(func.count()).where(schema.jobs.c.kind == kind, jobs.OPEN)
                queued.add_metric([kind], connection.execute(depth).scalar_one())
        for project, counts in zip(projects, every_count, strict=True):
            pool.add_metric([project.name, "all"], counts.images)
            for family, states in ((pool, ("embedded", "failed", "leased")), (labels, ("labeled", "skipped"))):
                for state in states:
                    family.add_metric([project.name, state], getattr(counts, state))
            waiting.add_metric([project.name], counts.images - counts.embedded - counts.failed)
            serving.add_metric([project.name], project.pinned or project.last_version)
            for family, amounts in ((usage, quotas.usage(project)), (quota, project.allowance)):
                for resource, amount in amounts.model_dump(include={"images", "bytes"}, exclude_none=True).items():
                    family.add_metric([project.name, resource], amount)
        yield from (pool, labels, waiting, serving, usage, quota, queued)
        yield from self._drift(projects)

    def _drift(self, projects: list[records.Project]) -> Iterator[Metric]:
        figures = {figure: _gauge(f"drift_{figure}", meaning, "project") for figure, meaning in _DRIFT.items()}
        shares = _gauge(
            "drift_class_share", "A class's share of the traffic, or of the pool.", "project", "class", "of"
        )
        for name, found in drift.of(self._backend, projects).items():
            for figure, family in figures.items():
                family.add_metric([name], getattr(found, figure))
            for label, (traffic, pool) in found.shares.items():
                shares.add_metric([name, label, "traffic"], traffic)
                shares.add_metric([name, label, "pool"], pool)
        yield from (*figures.values(), shares)


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"{NAMESPACE}_{name}", meaning, labels=labels)
