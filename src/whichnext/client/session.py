"""Requests that are safe to repeat, and are repeated."""

import random
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel

from whichnext.shared.errors import Unavailable
from whichnext.shared.http.client import raise_problem

T = TypeVar("T", bound=BaseModel)

_PASSING = (429, 502, 503, 504)
_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 60


@dataclass(frozen=True)
class Session:
    http: httpx.Client
    address: Callable[[], str]  # asked each time: a data folder's server may come back on another port
    retries: int

    def get(self, reply: type[T], path: str, **query: Any) -> T:
        return self.call(reply, "GET", path, query=query)

    def call(self, reply: type[T], method: str, path: str, body: BaseModel | None = None, **request: Any) -> T:
        if body is not None:
            request["json"] = body.model_dump(mode="json", by_alias=True, exclude_unset=True)
        return reply.model_validate_json(self.send(method, path, **request).content)

    @contextmanager
    def stream(self, path: str, **query: Any) -> Iterator[Iterator[bytes]]:
        with closing(self.send("GET", path, query=query, stream=True)) as response:
            try:
                yield response.iter_bytes()
            except httpx.TransportError as error:
                raise Unavailable(f"The download broke off ({error}). Try again.") from error

    def send(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        stream: bool = False,
        **body: Any,
    ) -> httpx.Response:
        """Every attempt carries the same key, so a write whose answer was lost does not happen twice."""
        params = {name: value for name, value in (query or {}).items() if value is not None}
        headers = {"Idempotency-Key": uuid.uuid4().hex, **(headers or {})}
        attempt = 0
        while True:
            url = self.address().rstrip("/") + path
            request = self.http.build_request(method, url, params=params, headers=headers, **body)
            pause = _FIRST_PAUSE * 2**attempt * random.uniform(0.5, 1)
            try:
                response = self.http.send(request, stream=stream)
                if response.is_success:
                    return response
                response.read()
                if response.status_code not in _PASSING or attempt == self.retries:
                    raise_problem(response)
                if (asked := response.headers.get("retry-after", "")).isdecimal():
                    pause = int(asked)
            except httpx.TransportError as error:
                if attempt == self.retries:
                    raise Unavailable(
                        f"whichnext at {self.address()} does not answer ({error}). Start it, or check the address."
                    ) from error
            time.sleep(min(pause, _LONGEST_PAUSE))
            attempt += 1
