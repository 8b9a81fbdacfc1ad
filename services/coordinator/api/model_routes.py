"""Predictions, stream sampling and model versions."""

from typing import Annotated

from fastapi import Query

from whichnext.services.coordinator.api import permissions
from whichnext.services.coordinator.api.bodies import MULTIPART, Body, takes
from whichnext.services.coordinator.api.call import ThisCall
from whichnext.services.coordinator.api.routing import Router
from whichnext.services.coordinator.models import predictions, versions
from whichnext.services.coordinator.selection import stream
from whichnext.shared.api.models import PredictInput, Predictions, Serving, TrainRequest, VersionInfo, VersionList

router = Router(tags=["models"])

Version = Annotated[int | None, Query(ge=1, lt=2**31)]
TopK = Annotated[int | None, Query(ge=1, description="How many classes `scores` lists; by default all.")]
Budget = Annotated[float | None, Query(ge=0, le=1, description="In place of the project's `stream_budget`.")]


@router.post("/predict", openapi_extra=takes(PredictInput, MULTIPART))
def predict(
    call: ThisCall,
    body: Body,
    version: Version = None,
    top_k: TopK = None,
    keep: Annotated[bool, Query(description="Also keep what is worth labelling, as /stream does.")] = False,
    budget: Budget = None,
    id_prefix: str = "",
) -> Predictions:
    if keep:
        return sample_stream(call, body, version, top_k, budget, id_prefix)
    given = body.files or permissions.readable(call.caller, call.project, body.parse(PredictInput))
    return predictions.predict(call.confined, call.coordinator.trainer, call.project, given, version, top_k)


@router.post("/stream", openapi_extra=takes(PredictInput, MULTIPART))
def sample_stream(
    call: ThisCall, body: Body, version: Version = None, top_k: TopK = None, budget: Budget = None, id_prefix: str = ""
) -> Predictions:
    """Predicts each arrival, and adds the most doubtful to the pool, within a budget. The rest are not stored."""
    given, receipt = (
        body.files or permissions.readable(call.caller, call.project, body.parse(PredictInput)),
        call.receipt(content=body.content()),
    )
    request = stream.Request(budget, id_prefix, version, top_k)
    return stream.sample(call.confined, call.coordinator.trainer, call.project, given, request, receipt)


@router.post("/models", openapi_extra=takes(TrainRequest, required=False))
def train(call: ThisCall, body: Body) -> VersionInfo:
    """The version that holds every label acknowledged so far, trained now if need be."""
    return call.coordinator.train(call.project, body.parse(TrainRequest), call.receipt())


@router.get("/models")
def list_models(call: ThisCall) -> VersionList:
    project = call.project
    with call.backend.db.read() as connection:
        return versions.every(connection, project)


@router.put("/models/serving", openapi_extra=takes(Serving))
def set_serving(call: ThisCall, body: Body) -> VersionList:
    """A pin holds /predict still and keeps that version for good; /next-batch goes on learning."""
    return versions.serve(call.backend, call.project, body.parse(Serving), call.receipt())
