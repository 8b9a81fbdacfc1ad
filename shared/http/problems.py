"""Errors as RFC 9457 problem documents."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import iter_route_contexts
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from whichnext.shared import logs
from whichnext.shared.api.base import optional
from whichnext.shared.errors import Busy, DiskFull, Unavailable, WhichnextError
from whichnext.shared.files import NO_ROOM
from whichnext.shared.options import explain

MEDIA_TYPE = "application/problem+json"

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}} | {
    kind.status: {"Retry-After": str(kind.retry_after)} for kind in (Busy, Unavailable, DiskFull)
}


class Problem(BaseModel):
    """An RFC 9457 problem. `detail` gives the cause and the remedy; `errors` has an entry for each faulty item."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[dict[str, str]] | None = optional()


def problem(status: int, detail: str, errors: Sequence[Mapping[str, str]] = ()) -> JSONResponse:
    printable = detail.encode(errors="replace").decode()
    body = Problem(
        title=HTTPStatus(status).phrase, status=status, detail=printable, errors=[*map(dict, errors)] or None
    )
    return JSONResponse(body.model_dump(), status, _HEADERS.get(status), media_type=MEDIA_TYPE)


async def _answer(request: Request, error: Exception) -> JSONResponse:
    match error:
        case WhichnextError():
            return problem(error.status, str(error), error.errors)
        case RequestValidationError():
            return problem(422, explain(error.errors()))
        case HTTPException(status_code=404):
            return problem(404, f"There is no route {request.method} {request.scope['path']}. /docs lists the routes.")
        case HTTPException(status_code=405):
            allowed = _methods(request)
            response = problem(405, f"{request.scope['path']} does not take {request.method}. Use one of: {allowed}.")
            response.headers["Allow"] = allowed
            return response
        case HTTPException():
            return problem(error.status_code, error.detail)
        case ClientDisconnect():
            return problem(400, "The request broke off. Send it again.")
    return problem(500, "The service failed unexpectedly. Its log has the cause.")


async def _answer_full_disk(request: Request, error: Exception) -> JSONResponse:
    """After an error that reaches `_answer_last`, the server drops the connection."""
    if isinstance(error, OSError) and error.errno in NO_ROOM:
        return await _answer(request, DiskFull.under("the server's temporary files"))
    raise error


def _methods(request: Request) -> str:
    """The router names only those of the first route with this path."""
    routes = [
        route for route in iter_route_contexts(request.app.routes) if route.path_regex.match(request.scope["path"])
    ]
    return ", ".join(sorted({method for route in routes for method in route.methods or ()}))


async def _answer_last(request: Request, error: Exception) -> JSONResponse:
    """This runs outside all middleware, which would otherwise add the header."""
    response = await _answer(request, error)
    response.headers[logs.HEADER] = logs.request_id.get() or ""
    return response


def answer_with_problems(app: FastAPI) -> None:
    for kind in (WhichnextError, RequestValidationError, HTTPException, ClientDisconnect):
        app.add_exception_handler(kind, _answer)
    app.add_exception_handler(OSError, _answer_full_disk)
    app.add_exception_handler(Exception, _answer_last)
