"""Calling a platform's REST API. Nothing is repeated here: after a failure, the next pass looks at what happened."""

from collections.abc import Iterator
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from whichnext.shared.api.base import printable
from whichnext.shared.errors import Invalid, NotFound, Unavailable, for_status
from whichnext.shared.http.client import checked_url

PAGE = 100


def seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


def credential(text: str, variable: str) -> str:
    if not (text := text.strip()) or not (text.isascii() and text.isprintable()):
        raise Invalid(f"Set {variable} to your access token, as the platform's account page shows it.")
    return text


class Remote:
    def __init__(self, name: str, url: str, advice: str, headers: dict[str, str] | None = None) -> None:
        """`advice` is what to do about refused credentials."""
        self.name = name
        self.url = checked_url(url, name)
        if self.url.userinfo:
            raise Invalid(f"Keep credentials out of --url. {advice}")
        self.http = httpx.Client(
            base_url=self.url,
            headers=headers,
            timeout=httpx.Timeout(120, connect=10),
            trust_env=False,
            transport=httpx.HTTPTransport(),
        )
        self.clock = 0.0  # the platform's, at its last answer, rounded down to the second
        self._advice = advice

    def get(self, path: str, **query: Any) -> Any:
        return self.call("GET", path, params=query)

    def call(self, method: str, path: str, **request: Any) -> Any:
        try:
            response = self.http.request(method, path, **request)
        except httpx.TransportError as error:
            raise self.absent(error) from error
        self._check(response)
        try:
            self.clock = parsedate_to_datetime(response.headers.get("date", "")).timestamp()
            return response.json() if response.content else None
        except ValueError:
            raise Unavailable(f"{self.url} does not answer as {self.name} does. Check --url.") from None

    def exists(self, path: str) -> bool:
        try:
            self.get(path)
        except NotFound:
            return False
        return True

    def pages(self, path: str, **query: Any) -> Iterator[Any]:
        """By number, since the `next` link may name another host."""
        number, more = 1, True
        while more:
            page = self.get(path, **query, page=number, page_size=PAGE)
            yield from page["results"]
            number, more = number + 1, bool(page["next"])

    def owns(self, url: httpx.URL) -> bool:
        return (url.scheme, url.netloc) == (self.url.scheme, self.url.netloc)

    def absent(self, error: httpx.TransportError) -> Unavailable:
        return Unavailable(f"{self.name} at {self.url} does not answer ({error}). Start it, or check --url.")

    def _check(self, response: httpx.Response) -> None:
        if response.is_success:
            return
        status, request = response.status_code, response.request
        said = printable(response.text[:500]) if "json" in response.headers.get("content-type", "") else ""
        moved = f"It points to {response.headers.get('location')}; correct --url."
        advice = {401: self._advice, 403: self._advice, 404: "Check --url."}.get(status, moved * (status < 400))
        kind = Invalid if status < 401 else for_status(status)
        raise kind(
            " ".join(f"{self.name} answered {status} to {request.method} {request.url.path}. {said} {advice}".split())
        )
