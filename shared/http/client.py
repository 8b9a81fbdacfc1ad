"""Calling another service."""

from contextlib import suppress
from typing import Any

import httpx

from whichnext.shared.errors import Invalid, for_status

MSGPACK = "application/vnd.msgpack"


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


def is_problem(response: httpx.Response) -> bool:
    """Whether a service of ours refused, rather than something in between."""
    return bool(response.headers.get("content-type") == "application/problem+json")


def raise_problem(response: httpx.Response) -> None:
    """Raise the error that the other side raised."""
    if not response.is_success:
        ours = is_problem(response)
        said: Any = response.json() if ours else {"detail": f"{response.url} answered {response.status_code}."}
        raise for_status(response.status_code if ours else 503)(said["detail"], said.get("errors", ()))
