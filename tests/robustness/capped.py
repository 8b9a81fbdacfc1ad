"""`whichnext serve` as a process under a cap on its memory."""

import re
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from tests.support.deployment import Process, with_palette
from whichnext.shared.limits import MIB

CAP = 3072 * MIB


class Capped(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.root, self.log = folder / "images", folder / "log"
        self.root.mkdir()
        arguments = "serve", "--data", folder / "data", "--cache", folder / "cache", "--allow-root", self.root
        log = self.enter_context(self.log.open("w"))
        self.server = self.enter_context(Process(*arguments, log=log, **with_palette(folder)))
        self.process = psutil.Process(self.server.process.pid)
        self.process.rlimit(psutil.RLIMIT_DATA, (CAP, CAP))

    def project(self, **settings):
        client = self.server.client(uuid.uuid4().hex)
        self.callback(client.close)
        client.configure(**settings)
        return client

    @contextmanager
    def within(self, mib):
        """Meanwhile, its resident memory never grows by more than that."""
        Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")  # which resets the peak
        before = self._peak()
        yield
        grown = (self._peak() - before) // MIB
        assert grown < mib, f"it grew by {grown} MiB"

    def _peak(self):
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1])
