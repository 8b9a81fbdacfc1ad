"""Signing in to Label Studio, and downloading the images that its tasks name."""

import base64
from collections.abc import Generator

import httpx

from whichnext.connectors.remote import Remote, credential
from whichnext.shared import decoding
from whichnext.shared.api.base import printable
from whichnext.shared.errors import BadImage

TOKEN_VARIABLE = "LABEL_STUDIO_API_KEY"
_ADVICE = (
    f"Set {TOKEN_VARIABLE} to a personal access token from Account & Settings. "
    "A legacy token works only where the organization has enabled those."
)


class _Token(httpx.Auth):
    """A legacy token as it is. A personal access token is traded for a pass that lasts minutes."""

    def __init__(self, remote: Remote, token: str) -> None:
        self._remote = remote
        self._token = token
        self._personal = token.count(".") == 2
        self._header = "" if self._personal else f"Token {token}"

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        if self._header:
            request.headers["Authorization"] = self._header
            if (yield request).status_code != 401 or not self._personal:
                return
        traded = self._remote.call("POST", "/api/token/refresh/", json={"refresh": self._token}, auth=None)
        request.headers["Authorization"] = self._header = f"Bearer {traded['access']}"
        yield request


def sign_in(url: str, token: str) -> Remote:
    remote = Remote("Label Studio", url, _ADVICE)
    remote.http.auth = _Token(remote, credential(token, TOKEN_VARIABLE))
    return remote


def download(remote: Remote, task: int, address: str) -> bytes:
    """Only Label Studio itself is sent the token; httpx drops it on a redirect to another origin."""
    try:
        if address.startswith("data:"):
            return base64.b64decode(address.partition(",")[2])
        url = remote.url.join(address)
        if url.scheme not in ("http", "https"):  # cloud storage, whose keys Label Studio holds
            name = base64.urlsafe_b64encode(address.encode()).decode()
            url = remote.http.build_request("GET", f"/tasks/{task}/resolve/", params={"fileuri": name}).url
        request = httpx.Request(
            "GET", url, extensions={"timeout": httpx.Timeout(30, connect=5).as_dict()}
        )  # without cookies
        auth = remote.http.auth if remote.owns(url) else None
        response = remote.http.send(request, auth=auth, stream=True, follow_redirects=True)
        try:
            data = bytearray()
            for chunk in response.raise_for_status().iter_bytes():
                data += chunk
                decoding.check_size(len(data))
            return bytes(data)
        finally:
            response.close()
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        if isinstance(error, httpx.ConnectError) and remote.owns(error.request.url):
            raise remote.absent(error) from error
        cause = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else error
        where = address.partition("?")[0][:200]
        raise BadImage(printable(f"{where} cannot be downloaded ({cause}). Check the task's image.")) from None
