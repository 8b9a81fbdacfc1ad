"""Errors as RFC 9457 problem documents."""

import errno
from collections.abc import Mapping, Sequence
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from whichnext.shared.api.base import optional
from whichnext.shared.errors import WhichnextError
from whichnext.shared.options import explain

MEDIA_TYPE = "application/problem+json"


class Problem(BaseModel):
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
    headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "5"}}.get(status)
    return JSONResponse(body.model_dump(), status, headers, media_type=MEDIA_TYPE)


async def _answer(request: Request, error: Exception) -> JSONResponse:
    match error:
        case WhichnextError():
            return problem(error.status, str(error), error.errors)
        case RequestValidationError():
            return problem(422, explain(error.errors()))
        case HTTPException(status_code=404 | 405):
            detail = f"There is no route {request.method} {request.url.path}. /docs lists the routes."
            response = problem(error.status_code, detail)
            response.headers.update(error.headers or {})
            return response
        case HTTPException():
            return problem(error.status_code, error.detail)
        case ClientDisconnect():
            return problem(400, "The request broke off. Send it again.")
        case OSError(errno=errno.ENOSPC):
            return problem(507, "The server's disk is full. Free some space and send the request again.")
    return problem(500, "The service failed unexpectedly. Its log has the cause.")


def answer_with_problems(app: FastAPI) -> None:
    for kind in (WhichnextError, RequestValidationError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _answer)
