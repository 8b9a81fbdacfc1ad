"""Calling another service."""

from contextlib import suppress
from typing import Any, ClassVar, TypeVar

import httpx

from whichnext.shared.contracts.wire import Wire
from whichnext.shared.errors import Invalid, Unavailable, for_status

MSGPACK = "application/vnd.msgpack"

T = TypeVar("T", bound=Wire)


def connect(url: str, token: str, transport: httpx.BaseTransport | None = None) -> httpx.Client:
    return httpx.Client(
        base_url=url,
        headers={"Authorization": f"Bearer {token}"},
        # A first call may wait for a download of weights.
        timeout=httpx.Timeout(900, connect=5),
        # A proxy named in the environment must not see the token or the images.
        trust_env=False,
        transport=transport or httpx.HTTPTransport(),  # one of its own still heeds SSL_CERT_FILE
    )


def checked_url(url: str, of: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, ValueError):
        parsed = httpx.URL(url.strip())
        if parsed.scheme in ("http", "https") and parsed.host and (parsed.port or 0) < 2**16:
            return parsed
    raise Invalid(f"The address of {of} must start with http:// or https:// and a host, as http://localhost:8080.")


def raise_problem(response: httpx.Response) -> None:
    """Raise the error that the other side raised."""
    if not response.is_success:
        ours = response.headers.get("content-type") == "application/problem+json"
        said: Any = response.json() if ours else {"detail": f"{response.url} answered {response.status_code}."}
        raise for_status(response.status_code if ours else 503)(said["detail"], said.get("errors", ()))


class ServiceClient:
    service: ClassVar[str]

    def __init__(self, url: str, token: str) -> None:
        self._http = connect(url, token)

    def call(self, method: str, request: Wire, reply: type[T]) -> T:
        where = f"The {self.service} service at {self._http.base_url}"
        try:
            response = self._http.post(f"/{method}", content=request.pack(), headers={"Content-Type": MSGPACK})
        except httpx.TransportError as error:
            raise Unavailable(f"{where} does not answer ({error}). Start it and try again.") from error
        if response.status_code in (401, 403):
            raise Unavailable(f"{where} refuses the coordinator. Check its WHICHNEXT_TOKEN and --allow-host.")
        raise_problem(response)
        return reply.unpack(response.content)
