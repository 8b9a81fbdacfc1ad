"""The router that every group of routes is made with."""

from collections.abc import Callable
from functools import partial, wraps
from inspect import iscoroutinefunction
from typing import Any

from fastapi import APIRouter
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute


class _Route(APIRoute):
    """Goes to a thread once. FastAPI would go again, only to check the answer's type, and wait for the GIL each way."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        @wraps(endpoint)
        async def threaded(**arguments: Any) -> Any:
            return await run_in_threadpool(endpoint, **arguments)

        super().__init__(path, endpoint if iscoroutinefunction(endpoint) else threaded, **options)


Router = partial(APIRouter, route_class=_Route)
