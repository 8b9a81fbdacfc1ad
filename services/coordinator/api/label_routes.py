"""Batches, leases and labels."""

import io

from whichnext.services.coordinator.api import permissions
from whichnext.services.coordinator.api.bodies import CSV, Body, takes
from whichnext.services.coordinator.api.call import ThisCall
from whichnext.services.coordinator.api.exchange_routes import ImportOptions
from whichnext.services.coordinator.api.image_routes import IdInPath, IdInQuery
from whichnext.services.coordinator.api.routing import Router
from whichnext.services.coordinator.exchange import intake
from whichnext.services.coordinator.images import pool
from whichnext.services.coordinator.labelling import history, labels
from whichnext.services.coordinator.selection import leases
from whichnext.shared.api.base import Name
from whichnext.shared.api.exchange import LabelImport
from whichnext.shared.api.labelling import Batch, BatchRequest, LabelHistory, Labels, Leases, Release, Renewal
from whichnext.shared.errors import Invalid

router = Router(tags=["labelling"])


@router.post("/next-batch", openapi_extra=takes(BatchRequest, required=False))
def next_batch(call: ThisCall, body: Body, wait: bool = False) -> Batch:
    """Reserves what it returns. It waits up to two seconds for a model that holds every label, or fully with `wait`."""
    request, receipt = permissions.own(call.caller, body.parse(BatchRequest)), call.receipt()
    return call.coordinator.batches.next(call.project, request, call.links, wait=wait, receipt=receipt)


@router.post("/leases/renew", openapi_extra=takes(Renewal, required=False))
def renew_leases(call: ThisCall, body: Body) -> Leases:
    request = permissions.own(call.caller, body.parse(Renewal))
    return leases.change(call.backend, call.project, request, call.receipt())


@router.post("/leases/release", openapi_extra=takes(Release, required=False))
def release_leases(call: ThisCall, body: Body) -> Leases:
    request = permissions.own(call.caller, body.parse(Release))
    return leases.change(call.backend, call.project, request, call.receipt())


@router.post("/labels", openapi_extra=takes(Labels, CSV))
def post_labels(call: ThisCall, body: Body, options: ImportOptions) -> LabelImport:
    """All or nothing, and on disk before the answer. Repeating it changes nothing. JSON takes only `annotator`."""
    receipt = call.receipt()
    if body.media_type == CSV:
        permissions.check_administrator(call.caller, "import a file of labels")
        as_csv = options.model_copy(update={"format": "csv"})
        report = intake.take(call.backend, call.project, io.BytesIO(body.data), as_csv, receipt, at_once=True)
    elif others := options.model_dump(exclude_defaults=True, exclude={"annotator"}):
        raise Invalid(f"`{next(iter(others))}` is for files. Send text/csv, or POST the file to label-imports.")
    else:
        request = permissions.own(call.caller, body.parse(Labels))
        if request.final:
            permissions.check_administrator(call.caller, "send a review's `final` labels")
        entries = labels.from_json(request, permissions.annotator(call.caller, options.annotator))
        report = LabelImport(accepted=labels.submit(call.backend, call.project, entries, receipt).accepted)
    call.coordinator.trainer.retrain(call.project.id)
    return report


@router.get("/labels")
def label_history(image_id: IdInQuery, call: ThisCall) -> LabelHistory:
    """Every answer ever given for one image, oldest first."""
    project = call.project
    with call.backend.db.read() as connection:
        return history.of_image(connection, pool.one(connection, project.id, image_id).id)


@router.delete("/labels/{id:path}", status_code=204, openapi_extra=takes())
def undo_label(image_id: IdInPath, call: ThisCall, annotator: Name | None = None) -> None:
    """Withdraws one annotator's label or skip, or everyone's. An annotator's token withdraws only their own."""
    labels.undo(call.backend, call.project, image_id, permissions.annotator(call.caller, annotator), call.receipt(204))
    call.coordinator.trainer.retrain(call.project.id)


@router.delete("/labels", status_code=204, openapi_extra=takes())
def undo_label_by_query(image_id: IdInQuery, call: ThisCall, annotator: Name | None = None) -> None:
    undo_label(image_id, call, annotator)
