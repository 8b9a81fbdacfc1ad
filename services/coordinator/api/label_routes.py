"""Batches, leases, labels and their export."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from whichnext.services.coordinator import export, history, label_csv, labels, leases, pool
from whichnext.services.coordinator.api.bodies import CSV, Body, takes
from whichnext.services.coordinator.api.call import ThisCall
from whichnext.services.coordinator.api.image_routes import IdInPath, IdInQuery
from whichnext.shared.api.base import Name
from whichnext.shared.api.labelling import Accepted, Batch, BatchRequest, LabelHistory, Labels, Leases, Release, Renewal

router = APIRouter(tags=["labelling"])


@router.post("/next-batch", openapi_extra=takes(BatchRequest, required=False))
def next_batch(call: ThisCall, body: Body, wait: bool = False) -> Batch:
    """Reserves what it returns. It waits up to two seconds for a model that holds every label, or fully with `wait`."""
    request, receipt = body.parse(BatchRequest), call.receipt()
    return call.coordinator.batches.next(call.project, request, call.links, wait=wait, receipt=receipt)


@router.post("/leases/renew", openapi_extra=takes(Renewal, required=False))
def renew_leases(call: ThisCall, body: Body) -> Leases:
    return leases.change(call.backend, call.project, body.parse(Renewal), call.receipt())


@router.post("/leases/release", openapi_extra=takes(Release, required=False))
def release_leases(call: ThisCall, body: Body) -> Leases:
    return leases.change(call.backend, call.project, body.parse(Release), call.receipt())


@router.post("/labels", openapi_extra=takes(Labels, CSV))
def post_labels(call: ThisCall, body: Body, annotator: Name | None = None) -> Accepted:
    """All or nothing, and on disk before the answer. Repeating it changes nothing."""
    receipt = call.receipt()
    if body.media_type == CSV:
        entries = label_csv.entries(body.data, annotator)
    else:
        entries = labels.from_json(body.parse(Labels), annotator)
    accepted = labels.submit(call.backend, call.project, entries, receipt)
    call.coordinator.trainer.retrain(call.project.id)
    return accepted


@router.get("/labels")
def label_history(image_id: IdInQuery, call: ThisCall) -> LabelHistory:
    """Every answer ever given for one image, oldest first."""
    project = call.project
    with call.backend.db.read() as connection:
        return history.of_image(connection, pool.one(connection, project.id, image_id).id)


@router.delete("/labels/{id:path}", status_code=204, openapi_extra=takes())
def undo_label(image_id: IdInPath, call: ThisCall, annotator: Name | None = None) -> None:
    """Withdraws one annotator's label or skip, or everyone's."""
    labels.undo(call.backend, call.project, image_id, annotator, call.receipt(204))
    call.coordinator.trainer.retrain(call.project.id)


@router.delete("/labels", status_code=204, openapi_extra=takes())
def undo_label_by_query(image_id: IdInQuery, call: ThisCall, annotator: Name | None = None) -> None:
    undo_label(image_id, call, annotator)


@router.get("/export", response_class=Response)
def export_labels(
    call: ThisCall,
    name: Annotated[str, Query(alias="format")] = "csv",
    include: Literal["human", "auto", "all"] = "human",
) -> Response:
    """Every label comes from a person, so `all` equals `human`, and `auto` gives no rows."""
    form = export.FORMATS[name]
    pages = iter(()) if include == "auto" else export.human_labels(call.backend, call.project)
    headers = {"Content-Disposition": f'attachment; filename="labels.{form.suffix}"'}
    return StreamingResponse(form.write(pages), headers=headers, media_type=form.media_type)
