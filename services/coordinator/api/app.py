"""The coordinator's HTTP app."""

from dataclasses import replace

from fastapi import Depends, FastAPI, Request, Response
from pydantic.json_schema import models_json_schema

from whichnext.services.coordinator.access.tokens import StoredKeyring
from whichnext.services.coordinator.api import (
    allowance_routes,
    audit_routes,
    bodies,
    detection_routes,
    exchange_routes,
    image_routes,
    label_routes,
    ml_backend_routes,
    model_routes,
    opinion_routes,
    overview_routes,
    page_routes,
    project_routes,
    quality_routes,
    study_routes,
    token_routes,
    webhook_routes,
)
from whichnext.services.coordinator.api.permissions import PROJECT_PATH, Permissions
from whichnext.services.coordinator.gauges import Gauges
from whichnext.services.coordinator.receipts import Replay
from whichnext.services.coordinator.service import Coordinator
from whichnext.shared.http import schema
from whichnext.shared.http.app import service_app
from whichnext.shared.http.guard import Access

_AT_THE_ROOT = (project_routes, image_routes, page_routes, study_routes, ml_backend_routes, token_routes)
_BELOW_A_PROJECT = (
    exchange_routes,
    label_routes,
    model_routes,
    detection_routes,
    overview_routes,
    image_routes,
    project_routes,
    study_routes,
    webhook_routes,
    quality_routes,
    audit_routes,
    opinion_routes,
    allowance_routes,
)


def coordinator_app(coordinator: Coordinator, access: Access, public_url: str | None) -> FastAPI:
    access = replace(access, keyring=StoredKeyring(coordinator.backend.db))
    policy = Permissions(routes.router for routes in _BELOW_A_PROJECT)
    app = service_app(
        "coordinator", access, bodies.body_limit, coordinator.check_ready, policy, Gauges(coordinator.backend)
    )
    app.description = "Every route below `/projects/{project}` is also at the root, for the project `default`."
    app.state.coordinator, app.state.public_url = coordinator, public_url
    app.add_exception_handler(Replay, _replayed)
    for routes in _AT_THE_ROOT:
        app.include_router(routes.top)
    for routes in _BELOW_A_PROJECT:
        app.include_router(routes.router, prefix=PROJECT_PATH, dependencies=[Depends(_named)])
        app.include_router(routes.router)
    schema.amend(app, _with_bodies)
    return app


async def _named(project: str) -> None:
    """Declares the path parameter."""


async def _replayed(_request: Request, replay: Exception) -> Response:
    assert isinstance(replay, Replay)
    return Response(replay.body, replay.status, media_type=bodies.JSON if replay.body else None)


def _with_bodies(document: schema.Document) -> None:
    models = [(model, "validation") for model in bodies.MODELS.values()]
    _, found = models_json_schema(models, ref_template="#/components/schemas/{model}")  # type: ignore[arg-type]
    document["components"]["schemas"] |= found["$defs"]
