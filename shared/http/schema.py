"""What FastAPI cannot know for a service's OpenAPI schema: its problems, its tokens and its files."""

from collections.abc import Callable
from functools import cache
from typing import Any

from fastapi import FastAPI

from whichnext.shared.http import guard
from whichnext.shared.http.problems import MEDIA_TYPE, Problem

Document = dict[str, Any]

_PROBLEMS = {
    "400": "The request broke off, or does not keep to its media type.",
    "401": "The token is missing, unknown, expired or revoked.",
    "403": "The token, host, origin, signature or path is not allowed.",
    "404": "Something that the request names does not exist.",
    "409": "The project's state does not allow it.",
    "410": "It existed once, and is gone for good.",
    "413": "The request is over a limit.",
    "415": "The route takes another media type.",
    "422": "A parameter or the body is wrong.",
    "429": "Every replica of a worker is full. Try again.",
    "431": "The URL and headers are over their limit.",
    "500": "The service failed. Its log has the cause.",
    "503": "A worker, the database or the store does not answer. Try again.",
    "507": "The server's disk is full.",
}
_RETRY = {"Retry-After": {"description": "In seconds.", "required": True, "schema": {"type": "integer"}}}
_SCHEMES = {
    "token": {"type": "http", "scheme": "bearer"},
    "basic": {"type": "http", "scheme": "basic", "description": "Any user name, and the token as the password."},
}


def amend(app: FastAPI, change: Callable[[Document], None]) -> None:
    """Once, when the schema is first asked for."""
    generate = app.openapi

    def amended() -> Document:
        change(document := generate())
        return document

    app.openapi = cache(amended)  # type: ignore[method-assign]


def content(*media_types: str) -> Document:
    """Bodies that the schema says nothing more of."""
    return {media_type: {} for media_type in media_types}


def gives(*media_types: str) -> dict[int | str, Document]:
    """The `responses` of a route that answers with a file."""
    return {200: {"content": content(*media_types)}}


def with_problems_and_tokens(document: Document) -> None:
    components = document.setdefault("components", {})
    schemas = components.setdefault("schemas", {})
    for unsent in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unsent, None)
    schemas["Problem"] = Problem.model_json_schema()
    components["responses"] = {status: _problem(status) for status in _PROBLEMS}
    components["securitySchemes"] = _SCHEMES
    document["security"] = [{"token": []}]
    for path, operations in document["paths"].items():
        for operation in operations.values():
            operation["responses"] |= {status: {"$ref": f"#/components/responses/{status}"} for status in _PROBLEMS}
            if guard.is_open(path):
                operation["security"] = []
            elif path.startswith(guard.BASIC_PREFIX):
                operation["security"] = [{"token": []}, {"basic": []}]


def _problem(status: str) -> Document:
    body = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {
        "description": _PROBLEMS[status],
        "content": body,
        "headers": _RETRY if status in ("429", "503", "507") else {},
    }
