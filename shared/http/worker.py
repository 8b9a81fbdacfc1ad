"""A worker service over HTTP: one POST route for each method of its protocol."""

from collections.abc import Callable, Mapping
from typing import get_type_hints

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool

from whichnext.shared import limits
from whichnext.shared.contracts.wire import Wire
from whichnext.shared.errors import Invalid
from whichnext.shared.http.app import Policy, service_app
from whichnext.shared.http.client import MSGPACK
from whichnext.shared.http.guard import Access


def worker_app(name: str, services: Mapping[type, object], access: Access) -> FastAPI:
    """`services` maps each protocol to the class that serves it."""
    app = service_app(name, access, lambda _path, _media: 2 * limits.UPLOAD_BYTES, lambda: None, Policy())
    for protocol, service in services.items():
        for method, declared in vars(protocol).items():
            if not method.startswith("_"):
                _add_route(app, method, get_type_hints(declared)["request"], getattr(service, method))
    return app


def _add_route(app: FastAPI, method: str, kind: type[Wire], serve: Callable[[Wire], Wire]) -> None:
    def answer(body: bytes) -> bytes:
        try:
            message = kind.unpack(body)
        except (ValueError, EOFError) as error:
            raise Invalid(f"The body is no {kind.__name__}. Run the same release on every service.") from error
        return serve(message).pack()

    @app.post(f"/{method}", name=method, response_class=Response)
    async def route(request: Request) -> Response:
        return Response(await run_in_threadpool(answer, await request.body()), media_type=MSGPACK)
