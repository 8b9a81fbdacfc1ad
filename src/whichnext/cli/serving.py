"""`whichnext serve` and `whichnext service`."""

import logging
import signal
import socket
import sys
import threading
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import uvicorn
from fastapi import FastAPI

from whichnext import wiring
from whichnext.cli import demo, embedding, long_running, terminal
from whichnext.cli.terminal import console
from whichnext.client.local import ADDRESS_FILE
from whichnext.services.coordinator.background import jobs
from whichnext.services.coordinator.catalog import projects
from whichnext.services.coordinator.service import Coordinator
from whichnext.shared import logs
from whichnext.shared.api.projects import ProjectChange
from whichnext.shared.errors import Invalid, NotFound, Unavailable
from whichnext.shared.files import whole_file
from whichnext.shared.http.protocol import BoundedHttp
from whichnext.shared.options import parse
from whichnext.shared.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Start:
    project: str
    change: dict[str, Any]
    folder: Path | None
    watch: bool
    demo: bool
    labelled: bool


def serve(settings: Settings, port: int, log_format: str, start: Start | None) -> None:
    if start:
        settings, start = _prepared(settings, start)
    at_a_terminal = start is not None and log_format == "text"
    _show_log("coordinator", settings, log_format, requests=not at_a_terminal)
    with wiring.coordinator(settings) as coordinator, _listen(settings.host, port) as listener:
        # Until it is written anew, it would send clients and their token to the last run's port.
        (settings.own_data() / ADDRESS_FILE).unlink(missing_ok=True)
        app, job_id = wiring.public_app(coordinator, settings), None
        if start and start.folder:
            job_id = coordinator.serve_folder(
                start.project,
                parse(ProjectChange, start.change),
                start.folder,
                watch=start.watch,
                labelled=start.labelled,
            ).id
        elif start and start.change:
            projects.put(coordinator.backend, start.project, parse(ProjectChange, start.change))
        coordinator.start_background_work()
        with whole_file(settings.own_data() / ADDRESS_FILE, durable=False) as file:
            file.write(_url(listener).encode())
        # A browser never sends the part after `#`. A lone coordinator's output is a log, so it gets no token.
        sign_in = "#" + urlencode({"token": settings.secret(), "project": start.project}) if start else ""
        print(f"whichnext is at {_url(listener)}/{sign_in}", flush=True)
        log.info("The API is described at /docs. `whichnext token` prints its token (give it the same --data).")
        if job_id and at_a_terminal:
            threading.Thread(target=_show_import, args=(coordinator, job_id), daemon=True).start()
        _run(app, listener)


def serve_worker(name: str, settings: Settings, port: int, log_format: str, max_calls: int | None) -> None:
    _show_log(name, settings, log_format, requests=True)
    app = wiring.service_app(name, settings, max_calls)
    threading.Thread(target=wiring.caches(settings).keep_pruning, daemon=True).start()
    with _listen(settings.host, port) as listener:
        print(f"{name} is at {_url(listener)}", flush=True)
        _run(app, listener)


def _show_log(service: str, settings: Settings, log_format: str, *, requests: bool) -> None:
    secrets = [settings.secret()]
    form = logs.JsonLines(service, secrets) if log_format == "json" else logs.TextLines(secrets, ids=requests)
    terminal.show_log(form, requests=requests)


def _prepared(settings: Settings, start: Start) -> tuple[Settings, Start]:
    settings, named = embedding.with_named_files(settings, start.change)
    start = replace(start, change=named)
    if start.demo:
        if start.folder:
            raise Invalid("--demo brings its own images. Leave out either it or FOLDER.")
        if settings.data == Settings().data:  # the user's own default project stays free
            settings = replace(settings, data=settings.own_data() / "demo", token=settings.secret())
        change = {"classes": demo.CLASSES, **start.change}
        start = replace(start, folder=demo.write(settings.cache / "demo"), change=change)
    if start.folder is None:
        if start.watch:
            raise Invalid("--watch needs a FOLDER to watch.")
        if start.labelled:
            raise Invalid("--labels-from-folders needs a FOLDER of class folders.")
        return settings, start
    folder = start.folder.resolve()
    if folder == settings.data.resolve():
        raise Invalid("The data folder cannot be the folder of images. Give another --data.")
    return replace(settings, allow_root=(*settings.allow_root, folder)), replace(start, folder=folder)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Unavailable(
            f"Cannot listen on {host}:{port} ({error.strerror}). Give another --port or --host."
        ) from None
    # Connections inherit this. Without it, each answer on a kept connection waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _run(app: FastAPI, listener: socket.socket) -> None:
    # uvicorn raises the signal again once it has stopped; by default that would skip all clean-up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    long_running.prepare()
    config = uvicorn.Config(
        app, http=BoundedHttp, log_config=None, access_log=False, timeout_keep_alive=75, timeout_graceful_shutdown=10
    )
    uvicorn.Server(config).run([listener])


def _show_import(coordinator: Coordinator, job_id: str) -> None:
    with terminal.progress() as progress:
        bar = progress.add_task("Embedding", total=None)
        while not coordinator.backend.stopping.wait(0.5):
            try:
                with coordinator.backend.db.read() as connection:
                    job = jobs.describe(connection, job_id)
            except NotFound:
                return
            progress.update(bar, completed=job.done, total=job.total or None)
            if job.state in ("done", "failed"):
                break
        else:
            return
    for failure in job.errors[:10]:
        console.print(f"{failure.id}: {failure.error}")
    console.print(
        job.detail
        or f"{job.total - job.failed} images are ready; {job.failed} failed; {job.passed_over} other files passed over."
    )
