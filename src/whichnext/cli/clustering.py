"""Dask's scheduler and worker, with no listener but their own protocol's."""

import asyncio
import logging
import signal
import threading
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from whichnext import cluster_tasks
from whichnext.cli import terminal
from whichnext.shared.cluster import Address, is_loopback
from whichnext.shared.errors import Unavailable
from whichnext.shared.settings import Settings
from whichnext.shared.store import Store

log = logging.getLogger(__name__)

# Dask always opens an HTTP port, by default on every interface. Here it is on loopback, and has no routes.
_HTTP = "127.0.0.1:0"
_CONFIG = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.scheduler.allowed-failures": 0,  # the coordinator decides what to try again
    "distributed.scheduler.worker-ttl": "60s",
    "distributed.worker.profile.enabled": False,
    "distributed.comm.timeouts.connect": "5s",
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,  # each large array would be mapped anew
}


def schedule(settings: Settings) -> None:
    address = Address.of(settings)

    async def serve(dask: Any) -> None:
        # A name may be that of a service in front of this machine, to which it cannot bind.
        host = address.host if is_loopback(address.host) else "::" if ":" in address.host else "0.0.0.0"
        place = {"host": host, "port": address.port, "protocol": "tls" if address.tls else "tcp"}
        scheduler = dask.Scheduler(**place, security=address.security(), dashboard=False, dashboard_address=_HTTP)
        try:
            await scheduler
        except RuntimeError as error:
            raise Unavailable(f"Cannot listen at {address.url} ({error.__cause__}). Give another port.") from None
        async with scheduler:
            print(f"The scheduler is at {address.url}", flush=True)
            await scheduler.finished()

    _run(serve(_dask()))


def work(settings: Settings) -> None:
    from whichnext.services.feature_extraction import device

    address = Address.of(settings)
    terminal.show_log()
    Store.of(settings)  # wrong settings end the command, rather than each of its processes
    chosen = device.choose(settings.device, settings.runtime, settings.cores)
    threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), chosen.cores)

    async def serve(dask: Any) -> None:
        while True:
            nanny = dask.Nanny(
                address.url,
                worker_class=partial(_worker, settings),
                nthreads=1,  # one shard at a time, on all its cores
                memory_limit=0,
                host=address.host if is_loopback(address.host) else None,
                security=address.security(),
                dashboard=False,
                dashboard_address=_HTTP,
                silence_logs=logging.WARNING,
            )
            try:
                async with nanny:
                    print(f"A worker for {address.url} runs on {chosen}; cores: {chosen.cores}", flush=True)
                    await nanny.finished()
            except (OSError, RuntimeError) as error:
                log.warning("Waiting for the scheduler at %s: %s", address.url, error.__cause__ or error)
                await asyncio.sleep(1)

    _run(serve(_dask({f"distributed.nanny.pre-spawn-environ.{name}": count for name, count in threads.items()})))


def _worker(settings: Settings, **options: Any) -> Any:
    """In the worker's own process, which joins the cluster once it is ready."""
    from whichnext import wiring

    terminal.show_log()
    cluster_tasks.HANDLERS.update(wiring.cluster_handlers(settings))
    threading.Thread(target=wiring.caches(settings).keep_pruning, daemon=True).start()
    return _dask().Worker(**options)


def _dask(more: dict[str, Any] | None = None) -> Any:
    import dask.config
    import distributed

    dask.config.set({**_CONFIG, **(more or {})})
    logging.getLogger("distributed").setLevel(logging.WARNING)
    return distributed


def _run(serving: Coroutine[Any, Any, None]) -> None:
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job would ignore it
    with suppress(KeyboardInterrupt):
        asyncio.run(serving)
