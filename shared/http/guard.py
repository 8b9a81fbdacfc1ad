"""Who may call, from where, and with how large a body."""

import base64
import hmac
import ipaddress
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from whichnext.shared import limits
from whichnext.shared.errors import Forbidden, Invalid, TooLarge, Unauthorized, WhichnextError
from whichnext.shared.http.caller import SCRAPER, SERVER, Caller, Keyring
from whichnext.shared.http.problems import problem
from whichnext.shared.settings import Settings

SIGNED_PREFIX = "/signed/"
BASIC_PREFIX = "/label-studio/"  # its caller can send no other credentials than HTTP Basic
PAGE_PREFIX = "/page/"
STUDY_PATH = "/study"  # the routes below it check a study's own key
_OPEN_PATHS = ("/healthz", "/readyz", "/docs", "/openapi.json", "/", STUDY_PATH)
_OPEN_PREFIXES = (SIGNED_PREFIX, PAGE_PREFIX, STUDY_PATH + "/")
_TICKET = "&ticket="
_TICKET_SECONDS = 60


@dataclass(frozen=True)
class Access:
    token: str
    names: frozenset[str]  # host names that the service answers to
    any_address: bool  # it listens beyond loopback, so callers may name it by any IP address
    keyring: Keyring | None = None
    metrics_token: str = ""  # opens /metrics alone, and is the same on every service

    @classmethod
    def of(cls, settings: Settings) -> "Access":
        names = [_host_name(host) for host in (settings.host, *settings.allow_host, "localhost")]
        names.append(urlsplit(settings.public_url or "").hostname or "")
        address = _address(settings.host)
        loopback = address.is_loopback if address else settings.host == "localhost"
        token, metrics_token = settings.secret(), (settings.metrics_token or "").strip()
        if metrics_token == token:
            raise Invalid("WHICHNEXT_METRICS_TOKEN is the server's token, so it would open everything. Give another.")
        return cls(token, frozenset(filter(None, names)), not loopback, metrics_token=metrics_token)

    async def identify(self, scope: Scope) -> Caller | None:
        """None on a path that needs no token."""
        path, headers = scope["path"], Headers(scope=scope)
        self._check_whence(path, headers)
        if is_open(path):
            return None
        offered, caller = _offered_token(path, headers), None
        holder = None if offered else self._ticket_holder(scope)
        if hmac.compare_digest(offered, self.token.encode()) or holder == "":
            return SERVER
        if path == "/metrics" and offered and hmac.compare_digest(offered, self.metrics_token.encode()):
            return SCRAPER
        if self.keyring and offered:
            caller = await run_in_threadpool(self.keyring.by_secret, offered)
        elif self.keyring and holder:
            caller = await run_in_threadpool(self.keyring.by_id, holder)
        if caller is None:
            cause = "This token is unknown here, has expired or was revoked. " if offered else ""
            raise Unauthorized(
                f"{cause}Send the header `Authorization: Bearer TOKEN`. `whichnext token` prints the server's."
            )
        return caller

    def with_ticket(self, caller: Caller, path: str, query: str) -> str:
        """A query that stands in for a token, briefly and for one GET: a browser's download sends no header."""
        terms = f"{int(time.time()) + _TICKET_SECONDS}.{caller.id or ''}"
        return f"{query}{_TICKET}{terms}.{self._signature(path, query, terms)}"

    def _check_whence(self, path: str, headers: Headers) -> None:
        host = headers.get("host", "")
        name = _host_name(host)
        address = _address(name)
        if name not in self.names and not (address and (self.any_address or address.is_loopback)):
            raise Forbidden(f"This service does not answer to the host {host!r}. Start it with --allow-host NAME.")
        origin = None if path.startswith(SIGNED_PREFIX) else headers.get("origin")
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            raise Forbidden(f"Pages from {origin!r} may not call this service. Call it from a server instead.")

    def _ticket_holder(self, scope: Scope) -> str | None:
        """The id of the token that a valid ticket stands for, which is empty for the server's own."""
        query, _, ticket = scope["query_string"].decode("latin-1").rpartition(_TICKET)
        terms, _, signature = ticket.rpartition(".")
        until, _, holder = terms.partition(".")
        genuine = hmac.compare_digest(signature.encode(), self._signature(scope["path"], query, terms).encode())
        return holder if genuine and scope["method"] == "GET" and time.time() < int(until) else None

    def _signature(self, path: str, query: str, terms: str) -> str:
        return hmac.new(self.token.encode(), repr(("ticket", path, query, terms)).encode(), "sha256").hexdigest()


class Guard:
    """Refuses a request before any of its body is read, and cuts off a body that outgrows its limit."""

    def __init__(self, app: ASGIApp, access: Access, body_limit: Callable[[str, str], int]) -> None:
        self._app = app
        self._access = access
        self._body_limit = body_limit

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        path, media_type = scope["path"], headers.get("content-type", "")
        left = limit = limits.MIB if is_open(path) else self._body_limit(path, media_type)
        too_large = f"The body is over the limit of {limit // limits.MIB} MiB. Split it into several requests."
        try:
            scope["state"] = {**scope.get("state", {}), "caller": await self._access.identify(scope)}
            if int(headers.get("content-length", 0)) > limit:
                raise TooLarge(too_large)
        except WhichnextError as error:
            return await problem(error.status, str(error))(scope, receive, send)

        async def counted() -> Message:
            nonlocal left
            message = await receive()
            left -= len(message.get("body", b""))
            if left < 0:
                raise HTTPException(413, too_large)
            return message

        return await self._app(scope, counted, send)


def is_open(path: str) -> bool:
    return path in _OPEN_PATHS or path.startswith(_OPEN_PREFIXES)


def _offered_token(path: str, headers: Headers) -> bytes:
    """With HTTP Basic, it is the password."""
    scheme, _, value = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic" and path.startswith(BASIC_PREFIX):
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.strip().encode() if scheme.lower() == "bearer" else b""


def _host_name(host: str) -> str:
    """Without its port, and without the brackets of an IPv6 address."""
    return (host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]).lower()


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None
