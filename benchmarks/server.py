"""`whichnext serve` as a process on loopback, and a watch on its health and memory."""

import io
import os
import secrets
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import numpy as np
import psutil

NPZ = {"Content-Type": "application/x-npz"}


class Server:
    def __init__(self, process, url, token):
        self.process = psutil.Process(process.pid)
        self.url = url
        self.link = f"{url}/#token={token}"
        self._token = token

    def client(self):
        headers = {"Authorization": f"Bearer {self._token}"}
        hooks = {"response": [lambda response: response.raise_for_status()]}
        return httpx.Client(base_url=self.url, headers=headers, timeout=600, event_hooks=hooks, verify=False)

    @contextmanager
    def watched(self, call, pause=0.05):
        """Repeats `call` with a client meanwhile. Yields two lists that fill: its seconds, and resident gigabytes."""
        seconds, resident, stop = [], [], threading.Event()

        def watch():
            with self.client() as http:
                while not stop.wait(pause):
                    seconds.append(timed(call, http))
                    resident.append(self.process.memory_info().rss / 1e9)

        (thread := threading.Thread(target=watch)).start()
        try:
            yield seconds, resident
        finally:
            stop.set()
            thread.join()


@contextmanager
def process(module, token="none", variables=None, log=None):
    """`module` is a server's name and arguments. The first line that it prints ends with its URL."""
    command = [sys.executable, "-m", *map(str, module)]
    environment = {**os.environ, **(variables or {}), "WHICHNEXT_TOKEN": token}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=log, text=True) as child:
        try:
            yield Server(child, child.stdout.readline().split()[-1].partition("/#")[0].rstrip("/"), token)
        finally:
            child.kill()


@contextmanager
def serve(*arguments):
    with (
        tempfile.TemporaryDirectory() as data,
        process(["whichnext", "serve", *arguments, "--data", data, "--port", 0], secrets.token_hex()) as running,
    ):
        yield running


@contextmanager
def split(**variables):
    """By name, the four services as processes, with their logs in a file."""
    token, services = secrets.token_hex(), {}
    with tempfile.TemporaryDirectory() as data, Path(data, "log").open("a") as log, ExitStack() as stack:
        for name in ("feature-extraction", "model-training", "query-strategy", "coordinator"):
            arguments = ["whichnext", "service", name, "--data", data, "--cache", f"{data}/{name}", "--port", 0]
            services[name] = stack.enter_context(process(arguments, token, variables, log))
            variables[f"WHICHNEXT_{name.upper().replace('-', '_')}_URL"] = services[name].url
        yield services


def timed(call, *arguments, **options):
    started = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - started


def spread(seconds):
    median, p95, most = 1000 * np.percentile(seconds, [50, 95, 100])
    return f"median {median:.0f} ms, p95 {p95:.0f} ms, max {most:.0f} ms (n = {len(seconds)})"


def add_vectors(http, ids, vectors, **query):
    buffer = io.BytesIO()
    np.savez(buffer, ids=ids, vectors=vectors)
    http.post("/vectors", content=buffer.getvalue(), headers=NPZ, params=query)


def post_labels(http, answers, annotator=None):
    http.post("/labels", json={"annotator": annotator, "labels": [{"id": i, "label": c} for i, c in answers.items()]})


def next_ids(http, n, **request):
    return [item["id"] for item in http.post("/next-batch?wait=true", json={"n": n, **request}).json()["items"]]
