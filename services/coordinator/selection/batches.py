"""Handing out batches: rank outside any transaction, then check and reserve inside one."""

import time

from sqlalchemy import Connection, select

from whichnext.services.coordinator.access.links import Links
from whichnext.services.coordinator.auditing import settling
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.background import jobs
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.schema import Stage, images
from whichnext.services.coordinator.images import pool
from whichnext.services.coordinator.models import versions
from whichnext.services.coordinator.models.trainer import PATIENCE_SECONDS, Trainer
from whichnext.services.coordinator.receipts import NO_RECEIPT, Receipt
from whichnext.services.coordinator.selection import leases, ranking, working_set
from whichnext.services.coordinator.selection.line import Line, Lines
from whichnext.services.coordinator.selection.owed import Owed, may_owe, owed
from whichnext.services.coordinator.selection.ranking import Asked, Pick, Ranking
from whichnext.services.coordinator.selection.working_set import Filter
from whichnext.shared import limits
from whichnext.shared.api.base import moment
from whichnext.shared.api.labelling import Batch, BatchItem, BatchRequest, BatchState, Suggestion
from whichnext.shared.contracts.strategy import StrategyChoice
from whichnext.shared.errors import Unavailable

_ATTEMPTS = 5
_LONGEST_RANKING_SECONDS = 600


class Batches:
    def __init__(self, backend: Backend, trainer: Trainer) -> None:
        self._backend = backend
        self._trainer = trainer
        self._lines = Lines()

    def next(
        self,
        project: Project,
        request: BatchRequest,
        links: Links,
        *,
        wait: bool = False,
        receipt: Receipt = NO_RECEIPT,
    ) -> Batch:
        backend, only = self._backend, Filter(request.prefix, request.added_after)
        asked = Asked.of(backend, choice := _strategy(project, request), project, only)
        if project.last_audit:
            settling.wait(backend, project, PATIENCE_SECONDS, for_findings=False)
        if may_owe(project, request) and (batch := self._unranked(project, asked, request, links, receipt, whole=True)):
            return batch

        project, ready = self._with_images(project, only, request.n)
        version = self._trainer.version(project, complete=wait) if ready else None
        if version and "target_class" in choice.options and version.classes != list(project.classes):
            version = self._trainer.version(project, complete=True)
        if version is None:
            batch = self._unranked(project, asked, request, links, receipt, whole=False)
            assert batch is not None
            return batch

        # Two coordinators that ranked at once would make the same picks, and one would lose them all.
        with (
            self._lines.turn(project.id, asked, request.n if request.lease_seconds else 0) as line,
            backend.db.exclusive(f"batches {project.id}", idle_seconds=_LONGEST_RANKING_SECONDS),
        ):
            for attempt in range(_ATTEMPTS):
                ranked = line.ranking
                if attempt or not _serves(ranked, asked, version, request):
                    ranked = self._rank(line, project, asked, request)
                assert ranked is not None
                with backend.db.write() as connection:
                    project = records.reload(connection, project.id)
                    items = _take(connection, project, ranked, request, links, last=attempt == _ATTEMPTS - 1)
                    if items is not None:
                        batch = _batch(connection, project, request, only, items, ranked.strategy, ranked.version)
                        return receipt.keep(connection, batch)
        raise AssertionError("the last attempt takes what there is")

    def _unranked(
        self, project: Project, asked: Asked, request: BatchRequest, links: Links, receipt: Receipt, *, whole: bool
    ) -> Batch | None:
        """The images that are owed; or None if the batch must be `whole`, and they are too few."""
        with self._backend.db.write() as connection:
            project = records.reload(connection, project.id)
            first = owed(connection, project, request)
            if whole and len(first) < request.n:
                return None
            items = _handed_out(connection, project, request, links, first, {})
            newest = versions.latest(connection, project)
            batch = _batch(connection, project, request, asked.only, items, asked.request.strategy.name, newest)
            return receipt.keep(connection, batch)

    def _rank(self, line: Line, project: Project, asked: Asked, request: BatchRequest) -> Ranking:
        with self._backend.db.read() as connection:
            version = versions.latest(connection, records.reload(connection, project.id))
        assert version is not None
        if not request.lease_seconds:
            return ranking.rank(self._backend, version, asked, request.n)
        line.ranking = ranking.rank(self._backend, version, asked, min(line.demand(asked), limits.BATCH))
        return line.ranking

    def _with_images(self, project: Project, only: Filter, count: int) -> tuple[Project, bool]:
        """Wait briefly for a batch's worth of images to be embedded. False if there are none to choose from."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            with self._backend.db.read() as connection:
                ready = pool.count(connection, *working_set.available(connection, project.id, only), up_to=count)
                if ready == count or time.monotonic() > deadline or not jobs.is_busy(connection, project):
                    return project, ready > 0
                if project.problem and not ready:
                    raise Unavailable(f"No image is embedded yet. {project.problem}")
            time.sleep(0.05)
            with self._backend.db.read() as connection:
                project = records.reload(connection, project.id)


def _strategy(project: Project, request: BatchRequest) -> StrategyChoice:
    name = request.strategy or project.config.strategy
    stored = project.config.strategy_options if name == project.config.strategy else {}
    return StrategyChoice(name=name, options={**stored, **(request.strategy_options or {})})


def _serves(ranked: Ranking | None, asked: Asked, version: Record, request: BatchRequest) -> bool:
    if ranked is None or not request.lease_seconds:
        return False
    return ranked.asked == asked and ranked.version.number >= version.number and len(ranked.picks) >= request.n


def _take(
    connection: Connection, project: Project, ranked: Ranking, request: BatchRequest, links: Links, *, last: bool
) -> list[BatchItem] | None:
    """Reserve the best picks that are still free. None if too many were lost and ranking again would refill them."""
    if project.space.id != ranked.version.space_id:
        return []
    free = working_set.still_available(connection, project.id, ranked.asked.only, [pick.row for pick in ranked.picks])
    first = owed(connection, project, request)
    taken, wanted = {one.image_id for one in first}, request.n - len(first)
    usable = [pick for pick in ranked.picks if pick.row in free and free[pick.row] not in taken]
    if len(usable) < wanted and not ranked.exhaustive and not last:
        return None
    picks, ranked.picks = usable[:wanted], usable[wanted:]
    if ranked.rotation:
        records.change(connection, project.id, rotation=ranked.rotation.model_dump())
        ranked.rotation = None
    return _handed_out(connection, project, request, links, first, {free[pick.row]: pick for pick in picks})


def _handed_out(
    connection: Connection,
    project: Project,
    request: BatchRequest,
    links: Links,
    first: list[Owed],
    picks: dict[int, Pick],
) -> list[BatchItem]:
    """Reserve them, unless the caller only looks. `picks` are by image id."""
    reasons = {one.image_id: one.reason for one in first} | {image_id: pick.reason for image_id, pick in picks.items()}
    shown = dict.fromkeys(reasons) | {image_id: _current(project, pick.suggestion) for image_id, pick in picks.items()}
    audits, until = {one.image_id: one.audit for one in first}, time.time() + request.lease_seconds
    if shown and request.lease_seconds:
        leases.reserve(connection, project.id, shown, request.annotator or "", until)
    found = {image.id: image for image in connection.execute(select(images).where(images.c.id.in_(shown)))}
    return [
        BatchItem(
            id=found[image_id].name,
            url=links.url(found[image_id]),
            reason=reason,
            suggestion=shown[image_id],
            audit=audits.get(image_id),
            lease_expires_at=moment(until) if request.lease_seconds else None,
        )
        for image_id, reason in reasons.items()
    ]


def _current(project: Project, suggestion: Suggestion | None) -> Suggestion | None:
    """A model that is behind may name a class that is gone."""
    return suggestion if suggestion and all(name in project.classes for name in suggestion.names) else None


def _batch(
    connection: Connection,
    project: Project,
    request: BatchRequest,
    only: Filter,
    items: list[BatchItem],
    strategy: str,
    version: Record | None,
) -> Batch:
    def any_at(stage: Stage) -> bool:
        return pool.count(connection, *working_set.unanswered(connection, project.id, only, stage), up_to=1) > 0

    state: BatchState = "ok"
    if len(items) < request.n and (any_at(Stage.WAITING) or jobs.is_busy(connection, project)):
        state = "embedding"
    elif not items:
        state = "all_leased" if any_at(Stage.EMBEDDED) else "exhausted"
    return Batch(
        items=items,
        strategy=strategy,
        model_version=version.number if version else None,
        labels_behind=versions.labels_behind(connection, project, version),
        state=state,
    )
