"""A real, small disk that can be filled up."""

import errno
import subprocess
from contextlib import contextmanager

import pytest


class Disk:
    def __init__(self, folder):
        self.folder = folder

    @contextmanager
    def full(self, spare=0):
        ballast = self.folder / "ballast"
        with ballast.open("wb", buffering=0) as file, pytest.raises(OSError) as raised:
            while True:
                file.write(bytes(2**16))
        assert raised.value.errno == errno.ENOSPC
        with ballast.open("r+b") as file:
            file.truncate(ballast.stat().st_size - spare)
        try:
            yield
        finally:
            ballast.unlink()

    def files(self, pattern="*"):
        return {path for path in self.folder.rglob(pattern) if path.is_file()}


@contextmanager
def mounted(folder):
    folder.mkdir()
    try:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", folder], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("Mounting a small disk needs root on Linux.")
    try:
        yield (disk := Disk(folder))
        assert not disk.files("*.partial")
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
