"""The FastAPI app that every service starts from."""

import copy
import logging
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from http import HTTPMethod
from importlib.metadata import version

import anyio.to_thread
from fastapi import Depends, FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from prometheus_client.registry import Collector
from prometheus_client.samples import Sample
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from whichnext.shared import logs, metrics
from whichnext.shared.http import schema
from whichnext.shared.http.caller import Caller
from whichnext.shared.http.guard import Access, Guard
from whichnext.shared.http.problems import answer_with_problems

log = logging.getLogger(logs.REQUESTS)

_REQUESTS = metrics.counter("http_requests", "Requests answered.", "service", "method", "route", "status")
_LATENCY = metrics.histogram("http_request_seconds", "Time to answer a request.", "service", "method", "route")
_THREADS = 128  # callers that wait for a model each hold one
_POLLED = ("/healthz", "/readyz", "/metrics")


class Policy:
    """What a service knows about its own routes. As it stands, it suits one that takes only the server's token."""

    async def admit(self, request: Request) -> None:
        """Runs once the route is known and before its body is read, and raises to refuse."""

    def route(self, scope: Scope) -> str:
        """The template that labels a request's metrics."""
        return str(getattr(scope.get("route"), "path_format", "unmatched"))

    def project(self, scope: Scope) -> str | None:
        """What the log names as a request's project."""
        return None

    def shows(self, caller: Caller, sample: Sample) -> bool:
        return True


def service_app(
    service: str,
    access: Access,
    body_limit: Callable[[str, str], int],
    check_ready: Callable[[], object],
    policy: Policy,
    *collectors: Collector,
) -> FastAPI:
    """With the guard, problem documents, health checks and metrics. `body_limit` takes a path and a media type."""
    app = FastAPI(
        title=f"whichnext {service}",
        version=version("whichnext"),
        lifespan=_lifespan,
        dependencies=[Depends(policy.admit)],
        redoc_url=None,
        # Clients turn `P/images/..` into `P/`, and would follow a redirect from there to DELETE the project.
        redirect_slashes=False,
        swagger_ui_parameters={"validatorUrl": None},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.access = access
    schema.amend(app, schema.with_problems_and_tokens)
    answer_with_problems(app)
    app.add_middleware(Guard, access=access, body_limit=body_limit)
    app.add_middleware(_Measured, service=service, policy=policy)

    @app.get("/healthz", tags=["operations"])
    async def healthz() -> dict[str, str]:
        """The process is up."""
        return {"status": "ok"}

    @app.get("/readyz", tags=["operations"])
    def readyz() -> dict[str, str]:
        """What the service depends on answers."""
        check_ready()
        return {"status": "ready"}

    @app.get("/metrics", tags=["operations"], response_class=Response, responses=schema.gives("text/plain"))
    def prometheus_metrics(request: Request) -> Response:
        text = generate_latest(_Shown((metrics.REGISTRY, *collectors), partial(policy.shows, request.state.caller)))
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return app


@asynccontextmanager
async def _lifespan(_app: FastAPI) -> AsyncIterator[None]:
    anyio.to_thread.current_default_thread_limiter().total_tokens = _THREADS
    yield


@dataclass
class _Shown(Collector):
    sources: Iterable[Collector]
    shows: Callable[[Sample], bool]

    def collect(self) -> Iterator[Metric]:
        for source in self.sources:
            for family in map(copy.copy, source.collect()):
                family.samples = list(filter(self.shows, family.samples))
                yield family


class _Measured:
    def __init__(self, app: ASGIApp, service: str, policy: Policy) -> None:
        self._app = app
        self._service = service
        self._policy = policy

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), 500
        # Never reset: each request is a task of its own, and the server logs an exception after this has returned.
        logs.request_id.set(request_id := logs.chosen_id(Headers(scope=scope).get(logs.HEADER, "")))

        async def noted(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id.encode())]
            await send(message)

        try:
            return await self._app(scope, receive, noted)
        finally:
            # Templates and known methods only: no caller may create series at will.
            route = self._policy.route(scope)
            method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
            _REQUESTS.labels(self._service, method, route, status).inc()
            _LATENCY.labels(self._service, method, route).observe(seconds := time.perf_counter() - started)
            # The template again, as a path or a query may hold a signature, a ticket or a key.
            if log.isEnabledFor(logging.INFO) and (route not in _POLLED or status >= 400):
                caller: Caller | None = scope.get("state", {}).get("caller")
                project, token = self._policy.project(scope), caller.id if caller else None
                what = {"method": method, "route": route, "status": status, "ms": round(1000 * seconds, 1)}
                log.info("%s %s %d", method, route, status, extra=logs.fields(**what, project=project, token_id=token))
