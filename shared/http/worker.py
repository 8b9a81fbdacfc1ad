"""A worker service over HTTP: one POST route for each method of its protocol."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import get_type_hints

import joblib
from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool

from whichnext.shared import limits, metrics
from whichnext.shared.contracts.wire import Wire
from whichnext.shared.errors import Busy, Invalid
from whichnext.shared.http import schema
from whichnext.shared.http.app import Policy, service_app
from whichnext.shared.http.client import MSGPACK
from whichnext.shared.http.guard import Access

_ACTIVE = metrics.gauge("worker_active_calls", "Calls that a worker has in progress.", "service")
_CAPACITY = metrics.gauge("worker_capacity", "Calls in progress from which a worker answers 429.", "service")
_NEVER_REFUSED = ("catalog", "check", "plan", "forget")  # they take no longer than a refusal


class _Places:
    """Used on the event loop alone, so it needs no lock."""

    def __init__(self, service: str, capacity: int) -> None:
        self._service, self._free = service, capacity
        self._active = _ACTIVE.labels(service)
        _CAPACITY.labels(service).set(capacity)

    @contextmanager
    def taken(self) -> Iterator[None]:
        if not self._free:
            raise Busy(f"This {self._service} service is full. Try again in a moment.")
        self._free -= 1
        try:
            with self._active.track_inprogress():
                yield
        finally:
            self._free += 1


def worker_app(name: str, services: Mapping[type, object], access: Access, max_calls: int | None = None) -> FastAPI:
    """`services` maps each protocol to the class that serves it."""
    app = service_app(name, access, lambda _path, _media: 2 * limits.UPLOAD_BYTES, lambda: None, Policy())
    places = _Places(name, max_calls or min(max(8 * joblib.cpu_count(), 32), limits.WORKER_CALLS))
    for protocol, service in services.items():
        for method, declared in vars(protocol).items():
            if not method.startswith("_"):
                place = nullcontext if method in _NEVER_REFUSED else places.taken
                _add_route(app, method, get_type_hints(declared)["request"], getattr(service, method), place)
    return app


def _add_route(
    app: FastAPI,
    method: str,
    kind: type[Wire],
    serve: Callable[[Wire], Wire],
    place: Callable[[], AbstractContextManager[None]],
) -> None:
    def answer(body: bytes) -> bytes:
        try:
            message = kind.unpack(body)
        except (ValueError, EOFError) as error:
            raise Invalid(f"The body is no {kind.__name__}. Run the same release on every service.") from error
        return serve(message).pack()

    takes = {"requestBody": {"required": True, "description": kind.__name__, "content": schema.content(MSGPACK)}}

    @app.post(f"/{method}", name=method, response_class=Response, responses=schema.gives(MSGPACK), openapi_extra=takes)
    async def route(request: Request) -> Response:
        with place():  # before the body is read, so that a refused call takes no memory
            return Response(await run_in_threadpool(answer, await request.body()), media_type=MSGPACK)
