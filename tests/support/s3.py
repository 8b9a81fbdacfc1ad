"""A real S3 server on loopback: SeaweedFS, which .ci/install-seaweedfs installs."""

import json
import os
import socket
import subprocess
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from whichnext.shared.errors import Unavailable
from whichnext.shared.s3 import S3Path

WEED = Path(os.environ.get("TEST_SEAWEEDFS", Path(__file__).parents[2] / "build" / "seaweedfs")) / "bin" / "weed"
BUCKET, KEY, SECRET = "whichnext", "a-key-for-tests", "a-secret-for-tests"


@dataclass
class S3:
    variables: dict[str, str]

    def url(self):
        """A prefix with nothing below it."""
        return f"s3://{BUCKET}/{uuid.uuid4().hex}"


def _free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def running(folder):
    """Meanwhile the AWS variables of this process, and of those that it starts, name this server and nothing else."""
    pytest.importorskip("obstore")
    if not WEED.exists():
        pytest.skip("SeaweedFS is not installed. Run .ci/install-seaweedfs.")
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, _free_ports(len(names)), strict=True))
    identity = {"name": "tests", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    options = {
        **ports,
        "dir": ".",
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 1024,
        "volume.max": 32,
        "volume.minFreeSpace": "100MiB",
        "filer.localSocket": "filer.sock",
        "s3": "true",
        "s3.config": "s3.json",
        "s3.localSocket": "s3.sock",
        "s3.port.iceberg": 0,
    }
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
    }
    with pytest.MonkeyPatch.context() as environment, (folder / "log").open("wb") as log:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            environment.delenv(name)
        command = [WEED, "server", *(f"-{name}={value}" for name, value in options.items())]
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        try:
            for name, value in variables.items():
                environment.setenv(name, value)
            _make_bucket(process, folder / "log")
            yield S3(variables)
        finally:
            process.kill()
            process.wait()


def _make_bucket(process, log):
    """SeaweedFS makes it with the first object that an administrator writes."""
    deadline = time.monotonic() + 90
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(Unavailable):
            return S3Path(BUCKET, "ready").write_bytes(b"ready" * 1000)
        time.sleep(0.1)
    raise RuntimeError(f"SeaweedFS did not start:\n{log.read_text()[-3000:]}")
