"""Starting, extending, reading and discarding audits."""

import time

import numpy as np
from sqlalchemy import Connection, insert, select, update

from whichnext.services.coordinator.auditing import bounds, findings, planning, sample, settling
from whichnext.services.coordinator.auditing.sample import Frame
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import classes, records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db import schema
from whichnext.services.coordinator.db.audit_tables import audits
from whichnext.services.coordinator.models import versions
from whichnext.services.coordinator.models.trainer import Trainer
from whichnext.services.coordinator.receipts import NO_RECEIPT, Receipt
from whichnext.shared.api.audits import Audit, AuditList, AuditRequest, Extension, Findings
from whichnext.shared.api.base import moment
from whichnext.shared.errors import Conflict, Invalid, NotFound
from whichnext.shared.spreadsheet import tags_cell


def start(
    backend: Backend, trainer: Trainer, project: Project, request: AuditRequest, receipt: Receipt = NO_RECEIPT
) -> Audit:
    """Freezes the version that /predict answers with, and the unlabelled images of this moment."""
    if request.per_tag and project.config.task != "multi":
        raise Invalid("`per_tag` is for projects whose task is 'multi'. Leave it out.")
    version = None if project.pinned else trainer.version(project, complete=True)
    with backend.db.read() as connection:
        project = records.reload(connection, project.id)
        version = versions.numbered(connection, project, project.pinned) if project.pinned else version
        _check_can_start(connection, project, version, request)
    assert version is not None
    bounds.load()
    # It has no number, and so does not count, until its population is whole. If that fails, the job clears it away.
    with settling.turn(backend, project):
        audit = _unnumbered(backend, project, version, request)
        population = sample.enrol(backend, project, version, audit, request.n)
        with backend.db.write() as connection:
            project = records.reload(connection, project.id)
            _check_can_start(connection, project, version, request)
            if not population:
                raise Conflict("There is no embedded image without a label, so there is nothing to audit.")
            number = project.last_audit + 1
            records.change(connection, project.id, last_audit=number)
            whole = {"number": number, "population": population, "looks": [min(request.n, population)]}
            connection.execute(update(audits).where(audits.c.id == audit.id).values(whole))
            return receipt.keep(connection, describe(connection, project, one(connection, project, number)))


def extend(
    backend: Backend, project: Project, audit_id: int, request: Extension, receipt: Receipt = NO_RECEIPT
) -> Audit:
    bounds.load()
    with backend.db.write() as connection:
        audit, newest = one(connection, project, audit_id), sample.newest(connection, project.id)
        if newest and newest.id != audit.id:
            raise Conflict(f"Audit {newest.number} is newer. Extend that one, or delete it first.")
        if not _is_done(audit):
            raise Conflict("This audit is still open. Label its images first.")
        if not (left := audit.population - sum(audit.looks)) or len(audit.looks) == len(bounds.RISKS):
            raise Conflict("This audit has used up its images or its extensions. Start another.")
        looks = [*audit.looks, min(request.n, left)]
        connection.execute(update(audits).where(audits.c.id == audit.id).values(looks=looks, findings={}))
        sample.outdate(connection, project.id, audits.c.id == audit.id)
        return receipt.keep(connection, describe(connection, project, one(connection, project, audit_id)))


def discard(backend: Backend, project: Project, audit_id: int, receipt: Receipt = NO_RECEIPT) -> None:
    """Its automatic labels go, and those of the audit before it return. People's labels stay."""
    with backend.db.write() as connection:
        audit = one(connection, project, audit_id)
        connection.execute(update(audits).where(audits.c.id == audit.id).values(number=None))
        sample.outdate(connection, project.id)
        receipt.keep(connection, None)
    settling.settle(backend, project)


def one(connection: Connection, project: Project, audit_id: int) -> Record:
    if audit := connection.execute(
        select(audits).where(audits.c.number == audit_id, audits.c.project_id == project.id)
    ).first():
        return audit
    raise NotFound(f"This project has no audit {audit_id}. GET audits lists them.")


def every(connection: Connection, project: Project) -> AuditList:
    numbered = select(audits).where(audits.c.project_id == project.id, audits.c.number.is_not(None))
    found = connection.execute(numbered.order_by(audits.c.id.desc()).limit(20))
    return AuditList(items=[describe(connection, project, audit) for audit in found.all()])


def describe(connection: Connection, project: Project, audit: Record, wanted: float | None = None) -> Audit:
    """`wanted` is the bound that `more_labels` is about; by default the audit's own."""
    found = Findings.model_validate(audit.findings)
    more, note = _outlook(connection, project, audit, found, wanted or audit.max_error)
    return Audit(
        **vars(found),
        id=audit.number,
        model_version=audit.version,
        n=sum(audit.looks),
        population=audit.population,
        max_error=audit.max_error,
        per_tag=audit.per_tag,
        extensions_left=len(bounds.RISKS) - len(audit.looks),
        more_labels=more,
        note=note,
        created_at=moment(audit.created_at),
    )


def guarantee(audit: Record) -> str:
    words = f"At most {100 * audit.max_error:g}% error{' for each tag' if audit.per_tag else ''}, at 95% confidence"
    silent = audit.findings.get("unmeasured")
    return f"{words} (audit {audit.number})." + (
        f" The bound does not speak for: {tags_cell(silent)}" if silent else ""
    )


def _unnumbered(backend: Backend, project: Project, version: Record, request: AuditRequest) -> Record:
    with backend.db.write() as connection:
        project = records.reload(connection, project.id)
        _check_can_start(connection, project, version, request)
        values = {
            "project_id": project.id,
            "version": version.number,
            "class_ids": [project.classes[name] for name in version.classes],
            "rare_column": version.classes.index(request.rare_class) if request.rare_class else None,
            **request.model_dump(include={"max_error", "per_tag"}),
        }
        blank = {"population": 0, "looks": [], "findings": {}, "changes": 0, "settled": 0, "created_at": time.time()}
        audit = connection.execute(insert(audits).values(values | blank).returning(audits)).one()
        frozen = (schema.versions.c.project_id == project.id) & (schema.versions.c.number == version.number)
        connection.execute(update(schema.versions).where(frozen).values(kept=True))
        sample.outdate(connection, project.id, audits.c.id == audit.id)
        return audit


def _is_done(audit: Record) -> bool:
    return bool(audit.findings.get("state") == "done")


def _check_can_start(connection: Connection, project: Project, version: Record | None, request: AuditRequest) -> None:
    if (last := sample.newest(connection, project.id)) and not _is_done(last):
        raise Conflict(f"Audit {last.number} is still open. Label its images, or DELETE it.")
    if version is None or not version.can_predict:
        raise Conflict(versions.NOTHING_TO_GO_ON)
    same = (version.space_id, version.task) == (project.space.id, project.config.task)
    if not same or not set(version.classes) <= set(project.classes):
        raise Conflict(
            f"Version {version.number} has other classes or another encoder. Serve the latest, and try again."
        )
    if request.rare_class is not None and request.rare_class not in version.classes:
        raise Invalid(classes.no_such_class(project, request.rare_class))


def _outlook(
    connection: Connection, project: Project, audit: Record, found: Findings, wanted: float
) -> tuple[int | None, str]:
    """How many more labels the wanted bound would take, and the state of things in words."""
    drawn, bound = sum(audit.looks), f"{100 * wanted:g}%"
    if found.state == "open":
        left = drawn - found.labeled - found.skipped
        needed = bounds.fewest_to_certify(audit.population, wanted, bounds.RISKS[len(audit.looks) - 1])
        if drawn < needed:
            return (
                needed - drawn + left,
                f"Too few: even without an error, a bound of {bound} takes {needed} audited images.",
            )
        return left, f"{left} of its images are still to be labelled. Until then it gives no bound."
    if found.auto_label and wanted >= audit.max_error:
        return 0, f"{found.auto_label.count:,} images are labelled for you. {guarantee(audit)}"
    frame = Frame.model_validate(audit.frame)
    tally = findings.answers_of(connection, project, audit).tally(frame, frame.uniform[-1])
    # Strict thresholds see few images, and the true rate only rises from strict to loose.
    rates = np.minimum.accumulate((tally.errors.max(axis=1) / np.maximum(tally.drawn, 1))[::-1])[::-1]
    extends = wanted == audit.max_error and len(audit.looks) < len(bounds.RISKS)
    done, risk = (frame.uniform[-1], bounds.RISKS[len(audit.looks)]) if extends else (0, bounds.RISKS[0])
    if (size := planning.size_to_certify(tally.population, rates, done, wanted, risk)) is None:
        return None, f"It certifies no labels at {bound}, and a larger audit would hardly do so. Keep labelling."
    return (
        size - done,
        f"It certifies no labels at {bound}. {'Extend it by' if extends else 'Start one of'} about {size - done:,}.",
    )
