"""The way to a Dask cluster. Whoever reaches its scheduler can run code there, so it is on loopback or behind TLS."""

import ipaddress
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

from whichnext.shared import metrics
from whichnext.shared.contracts.wire import Wire
from whichnext.shared.errors import Invalid, Unavailable, WhichnextError, for_status
from whichnext.shared.settings import Settings

_WORKERS = metrics.gauge("cluster_workers", "Dask workers when a job last looked; 0 if the scheduler was away.")
_TASKS = metrics.counter("cluster_tasks", "Shards that came back from the Dask cluster.", "kind", "outcome")

_CONNECT_SECONDS = 3
_ANSWER_SECONDS = 30
_FETCH_SECONDS = 2

Reply = tuple[int, bytes]  # a status, and a packed message or the text of an error


class Crashed(Unavailable):
    """The worker that held a task has died."""


class NoWorkers(Unavailable):
    pass


@dataclass(frozen=True)
class Address:
    url: str
    host: str
    port: int
    tls: tuple[str, str, str] | None  # the files of the authority, of a certificate and of its key

    @classmethod
    def of(cls, settings: Settings) -> "Address":
        if not find_spec("distributed"):
            raise Invalid("A cluster needs Dask. Install whichnext[cluster].")
        scheme, host, port = _parts(settings.dask_url or "")
        url = f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"
        if scheme == "tcp":
            if not is_loopback(host):
                raise Invalid(f"Anyone who reaches {url} could run code there. Use tls://, or 127.0.0.1.")
            return cls(url, host, port, None)
        if not (settings.dask_ca and settings.dask_cert and settings.dask_key):
            raise Invalid("tls:// needs the PEM files WHICHNEXT_DASK_CA, WHICHNEXT_DASK_CERT and WHICHNEXT_DASK_KEY.")
        try:
            ssl.create_default_context(cafile=settings.dask_ca).load_cert_chain(
                settings.dask_cert, settings.dask_key, password=""
            )
        except OSError as error:
            raise Invalid(
                f"The files of WHICHNEXT_DASK_CA, _CERT and _KEY cannot be used ({error}). "
                "Give an authority, a certificate and its key, as PEM without a password."
            ) from None
        return cls(url, host, port, (settings.dask_ca, settings.dask_cert, settings.dask_key))

    def security(self) -> Any:
        """With TLS, each side shows a certificate of the authority."""
        if self.tls is None:
            return _dask().Security(require_encryption=False)
        authority, *own = self.tls
        files = {
            f"tls_{role}_{what}": file
            for role in ("client", "scheduler", "worker")
            for what, file in zip(("cert", "key"), own, strict=True)
        }
        return _dask().Security(require_encryption=True, tls_ca_file=authority, **files)


class Cluster:
    """Connects when first needed, and again after a loss. Tasks and replies cross it as packed messages."""

    def __init__(self, address: Address, run: Callable[[str, bytes], Reply]) -> None:
        self._address = address
        self._run = run
        self._client: Any = None
        self._lock = threading.Lock()

    def workers(self) -> int:
        """At least one."""
        with self._connected() as client:
            count = len(client.sync(client.scheduler.ncores, callback_timeout=_ANSWER_SECONDS))
        _WORKERS.set(count)
        if not count:
            raise NoWorkers("The Dask cluster has no workers. Start one with `whichnext cluster worker`.")
        return count

    def submit(self, kind: str, task: Wire) -> Any:
        with self._connected() as client:
            return client.submit(self._run, kind, task.pack(), key=f"{kind}-{uuid4().hex}")

    def outcome(self, kind: str, future: Any) -> bytes | WhichnextError | None:
        """None while the task is still out."""
        if not future.done():
            return None
        result: bytes | WhichnextError
        try:
            status, body = future.result(_FETCH_SECONDS)
            result = body if status == 200 else for_status(status)(body.decode())
        except TimeoutError:  # Its worker died with the reply in hand, and Dask has another do it again.
            return None
        except _dask().KilledWorker:
            result = Crashed("Dask workers keep dying. Their logs have the cause; check their memory.")
        except Exception as error:  # Dask's own, or whatever a worker of another release raises.
            result = Unavailable(f"The Dask cluster lost a task ({type(error).__name__}). Its logs have the cause.")
        _TASKS.labels(kind, {bytes: "ok", Crashed: "crashed"}.get(type(result), "failed")).inc()
        return result

    def close(self) -> None:
        with self._lock:
            client, self._client = self._client, None
        if client is not None:
            with suppress(OSError):
                client.close(_CONNECT_SECONDS)

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        if self._client is not None and self._client.status != "running":
            self.close()
        try:
            with self._lock:
                client = self._client = self._client or _dask().Client(
                    self._address.url,
                    security=self._address.security(),
                    timeout=_CONNECT_SECONDS,
                    set_as_default=False,
                    direct_to_workers=False,
                )
            yield client
        except Exception as error:  # Besides OSError, a client that loses its scheduler raises nearly anything.
            _WORKERS.set(0)
            self.close()
            raise Unavailable(
                f"The Dask scheduler at {self._address.url} does not answer, or refuses this certificate "
                f"({type(error).__name__}). The job goes on once it is back."
            ) from error


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _parts(url: str) -> tuple[str, str, int]:
    with suppress(ValueError):
        parts = urlsplit(url.strip())
        if parts.scheme in ("tcp", "tls") and parts.hostname and parts.port:
            return parts.scheme, parts.hostname, parts.port
    raise Invalid("Set WHICHNEXT_DASK_URL to the scheduler's address: tcp://127.0.0.1:PORT or tls://HOST:PORT.")


def _dask() -> Any:
    import distributed  # optional, and slow to import

    return distributed
