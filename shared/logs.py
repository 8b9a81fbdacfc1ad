"""The id that follows a request through every service, and the form of a log's lines."""

import json
import logging
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

HEADER = "X-Request-ID"
REQUESTS = "whichnext.requests"  # the logger that has a line for each request

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_SANE_ID = re.compile(r"[\w.:=+/-]{1,128}", re.ASCII)
_HIDDEN = "[hidden]"
_SHORTEST_SECRET = 8  # hiding a shorter one would give it away, by the holes that it left in known words
# No code logs these on purpose, but a library's exception may quote a URL, a header or a statement's parameters.
_SECRETS = re.compile(
    r"(?<=://)[^\s/]+(?=@)|(?<=/signed/)\d+/[\w-]+|(?<=Bearer )(?!TOKEN\b)[^\s'\"]+|(?<=\[parameters: ).*(?=\])"
    r"|(?:(?<=ticket=)|(?<=token=)|(?<=Token=)|(?<=Signature=)|(?<=password=))[^\s&'\"]+"
)


def chosen_id(offered: str) -> str:
    return offered if _SANE_ID.fullmatch(offered) else uuid.uuid4().hex


@contextmanager
def caused_by(cause: str | None) -> Iterator[None]:
    """Background work goes under the id of the request that caused it, or under one of its own."""
    before = request_id.set(chosen_id(cause or ""))
    try:
        yield
    finally:
        request_id.reset(before)


def fields(**values: Any) -> dict[str, Any]:
    """For a log call's `extra`: further members of its JSON line."""
    return {"fields": values}


class TextLines(logging.Formatter):
    def __init__(self, secrets: Iterable[str] = (), *, ids: bool = False) -> None:
        super().__init__()
        self._ids = ids
        self._secrets = [secret for secret in secrets if len(secret) >= _SHORTEST_SECRET]

    def format(self, record: logging.LogRecord) -> str:
        cause = request_id.get() if self._ids else None
        return self._hidden(f"[{cause}] " * bool(cause) + super().format(record))

    def _hidden(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, _HIDDEN)
        return _SECRETS.sub(_HIDDEN, text)


class JsonLines(TextLines):
    def __init__(self, service: str, secrets: Iterable[str] = ()) -> None:
        super().__init__(secrets)
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": self._service,
            "logger": record.name,
            "request_id": request_id.get(),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
            "exception": self.formatException(record.exc_info) if record.exc_info else None,
        }
        shown = {name: self._hidden(value) if isinstance(value, str) else value for name, value in line.items()}
        return json.dumps({name: value for name, value in shown.items() if value is not None})
