"""Audits."""

from typing import Annotated

from fastapi import Path, Query

from whichnext.services.coordinator.api.bodies import Body, takes
from whichnext.services.coordinator.api.call import ThisCall
from whichnext.services.coordinator.api.routing import Router
from whichnext.services.coordinator.auditing import audits, settling
from whichnext.shared.api.audits import Audit, AuditList, AuditRequest, ErrorBound, Extension

router = Router(prefix="/audits", tags=["audits"])

AuditId = Annotated[int, Path(alias="id", ge=1, lt=2**63)]

_PATIENCE_SECONDS = 10


@router.post("", openapi_extra=takes(AuditRequest))
def start_audit(call: ThisCall, body: Body) -> Audit:
    """Freezes a version and the unlabelled pool. /next-batch then serves the sample first, without suggestions."""
    request, receipt = body.parse(AuditRequest), call.receipt()
    settling.wait(call.backend, call.project, _PATIENCE_SECONDS)
    audit = audits.start(call.backend, call.coordinator.trainer, call.project, request, receipt)
    settling.wait(call.backend, call.project, _PATIENCE_SECONDS)
    return audit


@router.get("")
def list_audits(call: ThisCall) -> AuditList:
    """The last 20, newest first."""
    settling.wait(call.backend, call.project, _PATIENCE_SECONDS)
    with call.backend.db.read() as connection:
        return audits.every(connection, call.project)


@router.get("/{id}")
def get_audit(audit_id: AuditId, call: ThisCall, max_error: Annotated[ErrorBound | None, Query()] = None) -> Audit:
    """With `max_error`, `more_labels` and `note` are about that bound."""
    settling.wait(call.backend, call.project, _PATIENCE_SECONDS)
    with call.backend.db.read() as connection:
        return audits.describe(connection, call.project, audits.one(connection, call.project, audit_id), max_error)


@router.post("/{id}/extend", openapi_extra=takes(Extension))
def extend_audit(audit_id: AuditId, call: ThisCall, body: Body) -> Audit:
    """Draws more from the same population for the same version. The guarantee holds over all extensions."""
    request, receipt = body.parse(Extension), call.receipt()
    settling.wait(call.backend, call.project, _PATIENCE_SECONDS)
    return audits.extend(call.backend, call.project, audit_id, request, receipt)


@router.delete("/{id}", status_code=204, openapi_extra=takes())
def discard_audit(audit_id: AuditId, call: ThisCall) -> None:
    """With its automatic labels. People's labels stay."""
    audits.discard(call.backend, call.project, audit_id, call.receipt(204))
