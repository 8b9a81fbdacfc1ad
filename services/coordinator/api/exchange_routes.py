"""Labels and models in and out, as files."""

from collections.abc import Iterator
from typing import Annotated, Literal

from fastapi import Query, Response
from fastapi.responses import StreamingResponse

from whichnext.services.coordinator.api.bodies import ANY_FILE, CSV, JSON, MULTIPART, Body, OneFile, content_of, takes
from whichnext.services.coordinator.api.call import ThisCall
from whichnext.services.coordinator.api.routing import Router
from whichnext.services.coordinator.exchange import export, intake, model_file
from whichnext.services.coordinator.exchange.formats import FORMATS
from whichnext.services.coordinator.models import bulk_predictions
from whichnext.shared.api.exchange import Include, LabelImport, LabelImportOptions, ModelInput
from whichnext.shared.api.models import BulkPrediction
from whichnext.shared.api.pool import Job
from whichnext.shared.http.schema import gives

router = Router(tags=["exchange"])

ImportOptions = Annotated[LabelImportOptions, Query()]

_TEXT = (CSV, "application/x-ndjson")


@router.get("/export", response_class=Response, responses=gives(*_TEXT, JSON, "application/zip"))
def export_labels(
    call: ThisCall,
    name: Annotated[str, Query(alias="format")] = "csv",
    include: Include = "human",
    audit: Annotated[
        int | None, Query(ge=1, lt=2**63, description="Whose automatic labels; by default the newest's.")
    ] = None,
) -> Response:
    """`csv`, `jsonl`, `label-studio`, `cvat`, `coco` or `folders`. `auto` are the labels that no person gave."""
    form = FORMATS[name]
    chunks = export.stream(call.backend, call.project, call.links, form, include, audit)
    return _download(chunks, form.file_name, form.media_type)


@router.get("/export/model", response_class=Response, responses=gives(ANY_FILE))
def export_model(
    call: ThisCall,
    version: Annotated[int | None, Query(ge=1, lt=2**31)] = None,
    start: Annotated[ModelInput | None, Query(alias="input")] = None,
    portable: bool = False,
) -> Response:
    """The serving model as one ONNX file. A `portable` one has only standard operators, and agrees less closely."""
    file = model_file.write(call.backend, call.coordinator.trainer, call.project, version, start, portable)
    return _download(file.chunks, file.name, ANY_FILE, file.size)


@router.post("/predictions", status_code=202, openapi_extra=takes(BulkPrediction, required=False))
def predict_pool(call: ThisCall, body: Body) -> Job:
    """Starts a job that predicts every image now in the pool, with one version."""
    request, receipt = body.parse(BulkPrediction), call.receipt(202)
    return bulk_predictions.start(call.backend, call.coordinator.trainer, call.project, request, receipt)


@router.get("/predictions/{id}", response_class=Response, responses=gives(*_TEXT))
def pool_predictions(call: ThisCall, id: str, format: Literal["csv", "jsonl"] = "csv") -> Response:
    """The result of a job that is done. `jsonl` also has the scores."""
    chunks = bulk_predictions.result(call.backend, call.project, id, as_csv=format == "csv")
    return _download(chunks, f"predictions.{format}", FORMATS[format].media_type)


@router.post("/label-imports", openapi_extra=takes(None, ANY_FILE, MULTIPART))
def import_labels(call: ThisCall, file: OneFile, options: ImportOptions) -> LabelImport:
    """A file in any format of the export. Nothing is saved unless every row is right; `errors` lists the others."""
    receipt = call.receipt(content=content_of(file))
    report = intake.take(call.backend, call.project, file, options, receipt, at_once=False)
    call.coordinator.trainer.retrain(call.project.id)
    return report


def _download(chunks: Iterator[bytes], name: str, media_type: str, size: int | None = None) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'} | (
        {"Content-Length": str(size)} if size else {}
    )
    return StreamingResponse(chunks, headers=headers, media_type=media_type)
