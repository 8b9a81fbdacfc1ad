"""Boxes, detectors and detections."""

from typing import Annotated

from fastapi import Query

from whichnext.services.coordinator.api import permissions
from whichnext.services.coordinator.api.bodies import MULTIPART, Body, takes
from whichnext.services.coordinator.api.call import ThisCall
from whichnext.services.coordinator.api.image_routes import IdInPath, IdInQuery
from whichnext.services.coordinator.api.routing import Router
from whichnext.services.coordinator.detection import boxes, detections, detectors
from whichnext.shared import limits
from whichnext.shared.api.detection import (
    Boxes,
    BoxesAccepted,
    BoxPage,
    DetectInput,
    Detections,
    DetectorList,
    DetectorRequest,
    DetectQuery,
)
from whichnext.shared.api.pool import Job

router = Router(tags=["detection"])

_XML = ("application/xml", "text/xml")


@router.post("/boxes", openapi_extra=takes(Boxes, MULTIPART, *_XML))
def put_boxes(call: ThisCall, body: Body, id_prefix: str = "") -> BoxesAccepted:
    """JSON, or PASCAL VOC XML files. Each image's boxes replace all that it had. All or nothing."""
    receipt = call.receipt(content=body.content())
    if body.files or body.media_type in _XML:
        files = ((file.name, file.read()) for file in body.files) if body.files else [("", body.data)]
        return boxes.put_voc(call.backend, call.project, files, id_prefix, receipt)
    return boxes.put(call.backend, call.project, body.parse(Boxes).images, id_prefix, receipt)


@router.get("/boxes")
def list_boxes(
    call: ThisCall,
    image_id: Annotated[str | None, Query(alias="id")] = None,
    limit: Annotated[int, Query(ge=1, le=limits.PAGE)] = 100,
    cursor: str | None = None,
) -> BoxPage:
    project = call.project
    with call.backend.db.read() as connection:
        return boxes.page(connection, project, image_id, limit, cursor)


@router.delete("/boxes/{id:path}", status_code=204, openapi_extra=takes())
def delete_boxes(image_id: IdInPath, call: ThisCall) -> None:
    """The image then teaches nothing, whereas an empty list of boxes makes it background."""
    boxes.remove(call.backend, call.project, image_id, call.receipt(204))


@router.delete("/boxes", status_code=204, openapi_extra=takes())
def delete_boxes_by_query(image_id: IdInQuery, call: ThisCall) -> None:
    delete_boxes(image_id, call)


@router.post("/detectors", status_code=202, openapi_extra=takes(DetectorRequest, required=False))
def train_detector(call: ThisCall, body: Body) -> Job:
    """Once the job is done, there is a new version."""
    return detectors.start(call.backend, call.project, body.parse(DetectorRequest), call.receipt(202))


@router.get("/detectors")
def list_detectors(call: ThisCall) -> DetectorList:
    project = call.project
    with call.backend.db.read() as connection:
        return detections.every(connection, project)


@router.post("/detect", openapi_extra=takes(DetectInput, MULTIPART))
def detect(call: ThisCall, body: Body, query: Annotated[DetectQuery, Query()]) -> Detections:
    """Boxes, best first, and a count for each image. Nothing is stored."""
    given = body.files or permissions.readable(call.caller, call.project, body.parse(DetectInput))
    return detections.detect(call.confined, call.project, given, query)
