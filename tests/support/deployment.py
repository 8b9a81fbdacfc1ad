"""Real servers on loopback: in threads of this process, or as the command that users run."""

import os
import socket
import subprocess
import sys
import threading
import uuid
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import httpx
import uvicorn

from tests.support.client import ProjectClient
from whichnext import wiring
from whichnext.services.coordinator.background.janitor import Janitor
from whichnext.shared.settings import Settings

TOKEN = "a-token-for-tests"
WORKERS = ("feature-extraction", "model-training", "query-strategy")


@contextmanager
def serving(app, port=0):
    with socket.create_server(("127.0.0.1", port)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, timeout_keep_alive=600))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def administrator(url):
    return httpx.Client(base_url=url, headers={"Authorization": f"Bearer {TOKEN}"}, timeout=60, verify=False)


class Deployment(ExitStack):
    def __init__(self, folder, *, split=False, port=0, **settings):
        super().__init__()
        self.root = folder / "images"
        self.root.mkdir(exist_ok=True)
        given = {"data": folder / "data", "cache": folder / "cache", "encoder": "palette", "allow_root": (self.root,)}
        self.settings = Settings(**{**given, "token": TOKEN, **settings})
        self.workers = {
            name: self.enter_context(serving(wiring.service_app(name, self.settings))) for name in WORKERS if split
        }
        urls = {f"{name.replace('-', '_')}_url": url for name, url in self.workers.items()}
        self.coordinator = self.enter_context(wiring.coordinator(replace(self.settings, **urls)))
        self.coordinator.start_background_work()
        self.url = self.enter_context(serving(wiring.public_app(self.coordinator, self.settings), port))
        self.http = self.enter_context(administrator(self.url))

    def project(self, name=None, **settings):
        client = ProjectClient(self.url, TOKEN, name or uuid.uuid4().hex)
        self.callback(client.close)
        client.configure(**settings)
        return client

    def sweep(self):
        janitor = Janitor(self.coordinator.backend, grace=0)
        for _ in range(2):
            janitor.sweep(with_images=True)

    def stored_files(self, client, kind):
        """Their keys."""
        folder = self.coordinator.project(client.name).folder_key(kind)
        return list(self.coordinator.backend.store.older_than(folder, 0))


def _command(arguments, variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("WHICHNEXT_")}
    environment = {**inherited, "WHICHNEXT_TOKEN": TOKEN, **{name: str(value) for name, value in variables.items()}}
    return {"args": [sys.executable, "-m", "whichnext", *map(str, arguments)], "env": environment, "encoding": "utf-8"}


def with_palette(folder, code=None):
    """Variables that give a process the encoder `palette`. `code` is a folder with another `whichnext` package."""
    (package := folder / "palette-1.dist-info").mkdir(parents=True, exist_ok=True)
    (package / "METADATA").write_text("Name: palette\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[whichnext.encoders]\npalette = tests.support.palette:KIND\n")
    path = code, folder, Path(__file__).parents[2], os.environ.get("PYTHONPATH")
    return {"PYTHONPATH": os.pathsep.join(map(str, filter(None, path))), "WHICHNEXT_ENCODER": "palette"}


def run(*arguments, **variables):
    return subprocess.run(**_command(arguments, variables), capture_output=True, timeout=300, check=False)


class Process:
    """`whichnext serve` or `whichnext service` by default on a free port."""

    def __init__(self, *arguments, port=0, log=None, **variables):
        self.process = subprocess.Popen(
            **_command([*arguments, "--port", port], variables), stdout=subprocess.PIPE, stderr=log
        )
        self.link = self.process.stdout.readline().rpartition(" ")[2].strip()
        self.url = "/".join(self.link.split("/")[:3])
        assert self.url, "the server did not start"

    def client(self, name="default"):
        return ProjectClient(self.url, TOKEN, name)

    def http(self):
        return administrator(self.url)

    def stop(self):
        """As a service manager does, and not as a crash."""
        self.process.terminate()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()
