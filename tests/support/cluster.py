"""A Dask cluster on loopback, of the commands that users run."""

import os
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from tests.support import palette
from tests.support.deployment import _command
from whichnext.services.feature_extraction.encoder import EncoderKind

POISON_SIZE = (13, 13)


class Fragile(palette.Palette):
    """In a worker, it ends the process on a picture of POISON_SIZE, and hangs on others while it is told to."""

    def encode(self, image):
        if folder := os.environ.get("FRAGILE_FOLDER"):
            if image.size == POISON_SIZE:
                os._exit(1)
            while (Path(folder) / "hold").exists():
                (Path(folder) / f"{os.getpid()}.held").touch()
                time.sleep(0.02)
        return super().encode(image)


FRAGILE = EncoderKind("Colours, with mishaps.", lambda _: Fragile("fragile.1", 4))


class Cluster(ExitStack):
    def __init__(self, folder, scheme="tcp", **variables):
        super().__init__()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.url = f"{scheme}://127.0.0.1:{probe.getsockname()[1]}"
        plugin = folder / "plugins" / "fragile-1.dist-info"
        plugin.mkdir(parents=True)
        (plugin / "METADATA").write_text("Name: fragile\nVersion: 1\n")
        (plugin / "entry_points.txt").write_text(f"[whichnext.encoders]\nfragile = {__name__}:FRAGILE\n")
        paths = [str(plugin.parent), str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]
        self.folder = folder
        self.variables = {
            "WHICHNEXT_DASK_URL": self.url,
            "WHICHNEXT_DATA": folder / "data",
            "FRAGILE_FOLDER": folder,
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
            **variables,
        }

    def start(self, *arguments):
        process = psutil.Popen(**_command(["cluster", *arguments], self.variables), stdout=subprocess.PIPE)
        self.callback(process.stdout.close)
        self.callback(kill, process)
        return process


def ready(process):
    assert process.stdout.readline(), "it did not start"
    return process


def kill(process):
    """With all that it started, as when its machine is lost."""
    with suppress(psutil.NoSuchProcess):
        for one in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                one.kill()
    process.wait()
