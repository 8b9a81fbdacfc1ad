"""Calling the replicas of a worker service: which to ask, how long to wait, and when to ask another."""

import hashlib
import itertools
import logging
import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from typing import TypeVar

import httpx

from whichnext.shared import logs, metrics
from whichnext.shared.contracts.wire import Wire
from whichnext.shared.errors import Busy, Down, Unavailable, WhichnextError
from whichnext.shared.http.client import MSGPACK, checked_url, connect, is_problem, raise_problem

log = logging.getLogger(__name__)

A = TypeVar("A")
B = TypeVar("B")
T = TypeVar("T", bound=Wire)

# Seconds that a worker has for a call
QUICK = 15  # it computes nothing
SCORING = 300
LOADING = 900  # it may have to download weights first
TRAINING = 3600

PROBE_SECONDS = 5
_CONNECT_SECONDS = 3
_ROUNDS = 3  # one name may stand for a load balancer, which picks another replica each time
_PAUSE_SECONDS = 0.05

_UP = metrics.gauge("worker_up", "Whether a replica answered its last call or probe.", "service", "replica")
_CALLS = metrics.counter("worker_calls", "Attempts to call a worker.", "service", "method", "outcome")
_SECONDS = metrics.histogram("worker_call_seconds", "Time for one attempt to call a worker.", "service", "method")

_patient: ContextVar[threading.Event | None] = ContextVar("patient", default=None)


@contextmanager
def patiently(stopping: threading.Event) -> Iterator[None]:
    """Nobody is waiting for the calls made inside, so they wait for a full worker, until `stopping` is set."""
    before = _patient.set(stopping)
    try:
        yield
    finally:
        _patient.reset(before)


def together(work: Callable[[A], B], items: Sequence[A]) -> list[B]:
    """Each in a thread of its own, under the caller's request id and patience."""
    if len(items) == 1:
        return [work(items[0])]
    with ThreadPoolExecutor(len(items)) as threads:
        futures = [threads.submit(copy_context().run, work, item) for item in items]
    return [future.result() for future in futures]


class _Silent(Down):
    """It took the call and ran out of time, so asking it again would only take as long."""


class Replica:
    def __init__(self, service: str, url: str, token: str) -> None:
        address = checked_url(url, f"the {service} service")
        self.url = str(address.copy_with(userinfo=b"", query=None)).rstrip("/")
        self.up = True
        self._service = service
        self._http = connect(self.url, token)
        self._where = f"The {service} service at {self.url}"

    def post(self, method: str, body: bytes, seconds: float) -> bytes:
        outcome = "refused"
        try:
            with _SECONDS.labels(self._service, method).time():
                response = self._send("POST", method, body, seconds)
            if response.status_code in (401, 403):
                raise Unavailable(f"{self._where} refuses the coordinator. Check its WHICHNEXT_TOKEN and --allow-host.")
            if response.status_code == Busy.status:
                outcome = "busy"
                raise Busy(f"The {self._service} service is full. Try again in a moment, or start more replicas.")
            raise_problem(response)
            outcome = "ok"
            return response.content
        except Down:
            outcome = "down"
            raise
        finally:
            _CALLS.labels(self._service, method, outcome).inc()

    def probe(self) -> None:
        self._send("GET", "healthz", b"", PROBE_SECONDS)

    def close(self) -> None:
        self._http.close()

    def _send(self, verb: str, path: str, body: bytes, seconds: float) -> httpx.Response:
        headers = {"Content-Type": MSGPACK, logs.HEADER: logs.request_id.get() or ""}
        timeout = httpx.Timeout(seconds, connect=_CONNECT_SECONDS)
        try:
            response = self._http.request(verb, f"/{path}", content=body, headers=headers, timeout=timeout)
        except httpx.TransportError as error:
            raise self._lost(str(error), _Silent if isinstance(error, httpx.TimeoutException) else Down) from error
        if response.status_code in (502, 503, 504) and not is_problem(response):
            raise self._lost(f"its proxy says {response.status_code}", _Silent if response.status_code == 504 else Down)
        if not self.up:
            log.info("%s answers again.", self._where)
        self._note(up=True)
        return response

    def _lost(self, cause: str, kind: type[Down]) -> Down:
        if self.up:
            log.warning("%s does not answer (%s).", self._where, cause)
        self._note(up=False)
        return kind(f"{self._where} does not answer ({cause}). Start it and try again.")

    def _note(self, *, up: bool) -> None:
        self.up = up
        _UP.labels(self._service, self.url).set(up)


class Replicas:
    """A worker's calls are safe to repeat: each reads immutable files, and writes at most one, whole."""

    def __init__(self, service: str, urls: str, token: str) -> None:
        named = [url for url in urls.split(",") if url.strip()] or [urls]
        self.service = service
        self.members = [Replica(service, url, token) for url in named]
        self._turns = itertools.count()

    def healthy(self) -> list[Replica]:
        return [replica for replica in self.members if replica.up]

    def call(self, method: str, body: bytes, seconds: float, order: Sequence[Replica]) -> bytes:
        """Raises `Busy` if all that answer are full, and `Down` if none answers."""
        while True:
            try:
                return self._first_answer(method, body, seconds, order)
            except Busy:
                stopping = _patient.get()
                if stopping is None or stopping.wait(Busy.retry_after * random.uniform(0.25, 1)):
                    raise

    def order(self, near: str | None = None) -> list[Replica]:
        """In turn, or for a key in the store, always the same for its project.

        That is rendezvous hashing: all coordinators agree, and a replica that goes moves only its own projects.
        """
        if near is None:
            pool = self.healthy() or self.members
            return self.starting_with(pool[next(self._turns) % len(pool)])
        project = near.split("/")[:2]
        return sorted(self.members, key=lambda replica: hashlib.sha256(f"{replica.url} {project}".encode()).digest())

    def starting_with(self, first: Replica) -> list[Replica]:
        start = self.members.index(first)
        return self.members[start:] + self.members[:start]

    def watch(self, stopping: threading.Event) -> None:
        """Finds out that a replica has gone before a call does, and that it is back."""

        def one(replica: Replica) -> None:
            with suppress(Down):
                replica.probe()

        while not stopping.is_set():
            together(one, self.members)
            stopping.wait(PROBE_SECONDS)

    def close(self) -> None:
        for replica in self.members:
            replica.close()

    def _first_answer(self, method: str, body: bytes, seconds: float, order: Sequence[Replica]) -> bytes:
        failures: dict[Replica, Unavailable] = {}
        for attempt in range(_ROUNDS):
            left = [replica for replica in order if not isinstance(failures.get(replica), _Silent)]
            if not left:
                break
            if attempt:
                time.sleep(_PAUSE_SECONDS * attempt)
            # One that is known to be down is asked only when no other is up, and only once it answers a probe.
            for replica in [replica for replica in left if replica.up] or left:
                try:
                    if not replica.up:
                        replica.probe()
                    return replica.post(method, body, seconds)
                except (Busy, Down) as error:
                    failures[replica] = error
        raise max(failures.values(), key=lambda error: isinstance(error, Busy))


class ServiceClient:
    def __init__(self, replicas: Replicas) -> None:
        self._replicas = replicas

    def call(self, method: str, request: Wire, reply: type[T], seconds: float = LOADING, near: str | None = None) -> T:
        """`near` is a stored file whose project the worker keeps caches for."""
        return reply.unpack(self._replicas.call(method, request.pack(), seconds, self._replicas.order(near)))

    def call_each(self, method: str, request: Wire, reply: type[T], seconds: float) -> dict[str, T | WhichnextError]:
        """By URL, the answer or the failure of each replica that is up."""

        def one(replica: Replica) -> T | WhichnextError:
            try:
                return reply.unpack(self._replicas.call(method, request.pack(), seconds, [replica]))
            except WhichnextError as error:
                return error

        asked = self._replicas.healthy() or self._replicas.members
        return dict(zip((replica.url for replica in asked), together(one, asked), strict=True))
