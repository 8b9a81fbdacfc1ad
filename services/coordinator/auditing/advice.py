"""Whether to keep labelling, to audit, or to stop."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from sqlalchemy import Connection, bindparam, select

from whichnext.services.coordinator.auditing import planning, sample
from whichnext.services.coordinator.auditing.trend import Summary
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.audit_tables import audits, trends
from whichnext.services.coordinator.db.database import chunks
from whichnext.services.coordinator.db.schema import versions
from whichnext.shared.api.audits import MAX_ERROR, Advice, Findings
from whichnext.shared.api.projects import Counts
from whichnext.shared.errors import listing

_PAYS = 1.0  # predictions that a label must change, or answers that it must spare: it could have settled its own image
_SEARCH = 5  # labels for each class, after which an unseen class no longer holds an audit back
_RETRY_GROWTH = 1.5
_WORTH_AUDITING = 0.8  # the most that an audit and its remainder may cost, against labelling everything

_AUDITS = sample.NEWEST.add_columns(versions.c.labels.label("model_labels")).outerjoin(
    versions, (versions.c.project_id == audits.c.project_id) & (versions.c.number == audits.c.version)
)
_TRENDS = select(*trends.c["project_id", "unseen", "summary"]).where(
    trends.c.project_id.in_(bindparam("projects", expanding=True))
)


def advice(connection: Connection, projects: Sequence[Project], counts: Sequence[Counts]) -> list[Advice]:
    """One for each."""
    newest: dict[int, Record] = {}
    stored: dict[int, Record] = {}
    for part in chunks([project.id for project in projects]):
        newest |= {audit.project_id: audit for audit in connection.execute(_AUDITS, {"projects": part})}
        stored |= {trend.project_id: trend for trend in connection.execute(_TRENDS, {"projects": part})}
    return [
        _advice(project, its_counts, newest.get(project.id), stored.get(project.id))
        for project, its_counts in zip(projects, counts, strict=True)
    ]


def _advice(project: Project, counts: Counts, audit: Record | None, stored: Record | None) -> Advice:
    left = counts.images - counts.failed - counts.labeled - counts.skipped - counts.auto - counts.disputed
    found = Findings.model_validate(audit.findings) if audit else None
    if audit and found and found.state == "open":
        waiting = sum(audit.looks) - found.labeled - found.skipped
        return _keep(f"Audit {audit.number} is open: label its {waiting:,} remaining images, which come first.")
    if not counts.images:
        return _keep("There are no images yet. Add some.")
    if not left and not counts.auto:
        return _finished(counts, "Every image has been answered.")
    if audit and found and counts.auto and left <= audit.population - counts.auto:
        return _after_certifying(audit, found, counts, left)
    return _before_auditing(project, counts, left + counts.auto, audit, stored)


def _keep(reason: str) -> Advice:
    return Advice(action="keep_labelling", reason=reason)


def _finished(counts: Counts, reason: str) -> Advice:
    if counts.disputed:
        return _keep(f"Annotators are tied on {counts.disputed:,} images. Review them.")
    return Advice(action="done", reason=reason)


def _after_certifying(audit: Record, found: Findings, counts: Counts, left: int) -> Advice:
    made = f"{counts.auto:,} images are labelled for you with at most {100 * audit.max_error:g}% error"
    if left:
        return _keep(f"{made}. Label the other {left:,} yourself.")
    if found.unmeasured:
        names = listing(found.unmeasured, most=5)
        remedy = "Extend it, audit a rare class by name, or remove a class that has no images."
        return Advice(action="audit_now", reason=f"{made}, but the audit does not speak for {names}. {remedy}")
    return _finished(counts, f"{made}, and people have answered the rest.")


def _before_auditing(
    project: Project, counts: Counts, unlabelled: int, audit: Record | None, stored: Record | None
) -> Advice:
    trend = Summary.model_validate(stored.summary) if stored else None
    if stored and stored.unseen and counts.labeled < _SEARCH * len(project.classes):
        return _keep(f"No image of {listing(stored.unseen, most=5)} has turned up yet.")
    if not (stored and trend) or trend.changed is None or trend.since is None or not trend.confidence:
        return _keep("There are too few labels yet to see how the model is settling.")
    if counts.embedded + counts.failed < counts.images:
        return _keep("Images are still being embedded, and an audit would not cover them.")
    gain = trend.changed * unlabelled / (trend.labels - trend.since)
    pace = f"Each label lately changed about {gain:.1f} predictions"
    if gain > _PAYS:
        return _keep(f"{pace}, so the model is still learning.")
    if audit and not counts.auto and counts.labeled < _RETRY_GROWTH * (audit.model_labels + sum(audit.looks)):
        return _keep(f"Audit {audit.number} certified no labels. Its note says whether extending it would.")
    terms = round(unlabelled, 2 - len(str(unlabelled))), audit.max_error if audit else MAX_ERROR
    size, work = _plan(tuple(trend.confidence), *terms)
    if work > _WORTH_AUDITING * unlabelled:
        return _keep(f"{pace}, but an audit would not yet save much of the {unlabelled:,} that are left.")
    _, work_then = _plan(tuple(trend.confidence_then or trend.confidence), *terms)
    if (spared := (work_then - work) / (trend.labels - trend.since)) > _PAYS:
        return _keep(f"Each label lately spared about {spared:.1f} answers in an audit and after it, so go on.")
    unseen = f" No image of {listing(stored.unseen, most=5)} has turned up." if stored.unseen else ""
    saving = f"An audit of {size:,} should leave people about {work - size:,} of the {unlabelled:,} unlabelled images."
    return Advice(action="audit_now", reason=f"{pace}. {saving}{unseen}", audit_size=size)


@lru_cache(256)
def _plan(confidence: tuple[float, ...], population: int, max_error: float) -> tuple[int, int]:
    return planning.best_size(np.array(confidence), population, max_error)
