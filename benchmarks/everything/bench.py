"""What a case works with: a server on a data folder, its clients, commands, and the clock."""

import os
import secrets
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from benchmarks import server
from benchmarks.everything import launcher
from benchmarks.everything.meter import Watched, metered
from whichnext import Client

_CHECKOUT = Path(__file__).parents[2]
_ENCODERS = """
[whichnext.encoders]
palette = benchmarks.everything.encoders:PALETTE
coarse = benchmarks.everything.encoders:COARSE
"""


class Bench(ExitStack):
    """`http` and `project` speak to the project `default`. `files` are the scene's inputs, which must not change."""

    def __init__(self, large, data, files, scratch):
        super().__init__()
        self.large, self.data, self.files, self.scratch = large, data, files, scratch
        self.token, self.costs = secrets.token_hex(), {}
        self._watched, self._serving = [], self.enter_context(ExitStack())
        (plugin := scratch / "instant-1.dist-info").mkdir()
        (plugin / "METADATA").write_text("Name: instant\nVersion: 1\n")
        (plugin / "entry_points.txt").write_text(_ENCODERS)

    def size(self, small, large):
        return large if self.large else small

    def path(self, name):
        """Where nothing is yet."""
        return self.scratch / f"{secrets.token_hex(4)}-{name}"

    def start(self, *arguments):
        command = ["serve", *arguments, "--data", self.data, "--allow-root", self.files, "--port", 0]
        process = self._serving.enter_context(self.running(*command))
        self.url = self.address(process)
        self.http = self._serving.enter_context(server.Server(process, self.url, self.token).client())
        self.client = self._serving.enter_context(Client(self.url, self.token, retries=0))
        self.project = self.client.project()

    def stop(self):
        self._serving.close()

    def address(self, process):
        """Waits until a server listens."""
        if not (line := process.stdout.readline()):
            raise self._failure()
        return line.split()[-1].partition("/#")[0].rstrip("/")

    def _failure(self):
        return RuntimeError(f"A command failed: {(self.scratch / 'log').read_text()[-2000:]}")

    @contextmanager
    def running(self, *arguments, **variables):
        """A `whichnext` command, ended with the block."""
        counters = launcher.counters(file := self.path("counters"), "w+")
        paths = os.pathsep.join(filter(None, (str(self.scratch), os.environ.get("PYTHONPATH"))))
        given = {launcher.VARIABLE: file, "WHICHNEXT_TOKEN": self.token, "PYTHONPATH": paths, **variables}
        environment = {**os.environ, **{name: str(value) for name, value in given.items()}}
        command = [sys.executable, "-m", launcher.__name__, *map(str, arguments)]
        with (
            (self.scratch / "log").open("a") as log,
            psutil.Popen(
                command, cwd=_CHECKOUT, env=environment, stdout=subprocess.PIPE, stderr=log, text=True
            ) as process,
        ):
            self._watched.append(Watched(process, counters, serves=arguments[0] == "serve"))
            try:
                yield process
            finally:
                if process.poll() is None:
                    process.terminate()

    def command(self, *arguments, **variables):
        """Runs it to its end, and gives what it printed."""
        with self.running(*arguments, **variables) as process:
            printed = process.stdout.read()
            if process.wait():
                raise self._failure()
        return printed

    @contextmanager
    def timed(self, step="", job=1):
        """One row of the table. `job` says how much is asked for: 1 where both sizes ask the same."""
        self._watched[:] = [watched for watched in self._watched if watched.process.poll() is None]
        with metered(self._watched, job) as self.costs[step]:
            yield self.costs[step]

    def repeated(self, step, call, times=20, job=1):
        """For quick calls: the median time, and the mean of the rest. `call` takes the number of its turn."""
        with self.timed(step, job) as cost:
            seconds = [server.timed(call, turn) for turn in range(times)]
        cost.seconds = statistics.median(seconds)
        cost.cpu, cost.statements, cost.caller_cpu = cost.cpu / times, cost.statements / times, cost.caller_cpu / times

    def settle(self):
        """Waits until the server has finished what it does in the background."""
        serving = [watched.process for watched in self._watched if watched.process.poll() is None]
        before = -1
        while (cpu := sum(sum(process.cpu_times()[:2]) for process in serving)) > before + 0.025:
            before = cpu
            time.sleep(0.5)
