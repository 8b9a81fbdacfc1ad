"""The files of a deployment as their own tools read them, and the compose file's services as processes on loopback."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest

from tests.support.client import ProjectClient, until
from tests.support.deployment import WORKERS

ROOT = Path(__file__).parent.parent.parent
DEPLOY = ROOT / "deploy"
SERVICES = ("coordinator", *WORKERS)


def program(name):
    path = Path(os.environ.get("TEST_DEPLOY_TOOLS", ROOT / "build" / "deploy-tools")) / "bin" / name
    if not path.exists():
        pytest.skip(f"{name} is not installed. Run .ci/install-deploy-tools.")
    return path


def tool(name, *arguments, **variables):
    """Its output. It sees none of this process's variables."""
    done = subprocess.run([program(name), *arguments], env=variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def new_secrets(folder):
    """Runs the script in a copy of the checkout at `folder`."""
    shutil.copytree(DEPLOY, folder / "deploy", dirs_exist_ok=True)
    return subprocess.run([sys.executable, folder / "deploy" / "new_secrets.py"], capture_output=True, check=False)


def compose(folder, *more_files, **variables):
    """The configuration, with the .env file of `folder`."""
    files = [f"--file={path}" for path in (ROOT / "docker-compose.yml", *more_files)]
    options = f"--env-file={folder / '.env'}", "config", "--format=json"
    return json.loads(tool("docker-compose", *files, *options, **variables))


def instructions(kind, target="cpu"):
    """The arguments of the Dockerfile's instructions of one kind, in a stage and in those that it starts from."""
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")
    stage = re.search(rf"^FROM (\S+) AS {re.escape(target)}\n(.*?)(?=^FROM |\Z)", text, re.M | re.S)
    return [*instructions(kind, stage[1]), *re.findall(rf"^{kind} (.*)", stage[2], re.M)] if stage else []


def image_variables():
    return dict(pair.split("=", 1) for line in instructions("ENV") for pair in line.split() if pair[:5] != "PATH=")


class Containers(ExitStack):
    """Each has the image's variables and then the compose file's, with only addresses and mounted paths replaced."""

    def __init__(self, folder, cluster):
        super().__init__()
        new_secrets(folder)
        self.folder, self._cluster = folder, cluster
        self.config = compose(folder, POSTGRES_PASSWORD=cluster.password)
        self.services = self.config["services"]
        self.secrets = dict(line.split("=") for line in (folder / ".env").read_text().split())
        self.processes = {}
        with ExitStack() as held:
            self.ports = {
                name: held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
                for name in (*SERVICES, "prometheus")
            }
        self.http = self.enter_context(httpx.Client(trust_env=False, timeout=30))

    def start(self):
        import psycopg

        with psycopg.connect(self._cluster.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {self.services['postgres']['environment']['POSTGRES_DB']}")
        entry = json.loads(instructions("ENTRYPOINT")[-1])
        for name in SERVICES:
            self._start(name, [sys.executable, "-m", *entry, *self.services[name]["command"]], self.variables(name))
        for name in SERVICES:
            until(lambda name=name: self._answers(name, "/readyz"), 180)
        self._start_prometheus()

    def url(self, name):
        return f"http://127.0.0.1:{self.ports[name]}"

    def volume(self, name):
        (path := self.folder / "volumes" / name).mkdir(parents=True, exist_ok=True)
        return path

    def variables(self, name):
        service = self.services[name]
        given = image_variables() | service["environment"]
        mounts = {mount["target"]: mount["source"] for mount in service["volumes"] if "source" in mount}

        def moved(path):
            """A folder without a volume is read-only in the container. Here, nothing can be made below it."""
            return self.volume(mounts[path[0]]).as_posix() if path[0] in mounts else os.devnull

        here = {
            key: self._addressed(re.sub(r"(?:^|(?<=^file://))/\w+", moved, value), int(given["WHICHNEXT_PORT"]))
            for key, value in given.items()
        }
        inherited = {key: value for key, value in os.environ.items() if re.match(r"PATH$|PYTHON|\w+_NUM_THREADS", key)}
        return inherited | here | {"WHICHNEXT_HOST": "127.0.0.1", "WHICHNEXT_PORT": str(self.ports[name])}

    def healthy(self, name):
        _, *arguments = json.loads(instructions("HEALTHCHECK")[-1].partition(" CMD ")[2])
        check = subprocess.run([sys.executable, *arguments], env=self.variables(name), capture_output=True, check=False)
        return check.returncode == 0

    def project(self, name):
        return self.enter_context(ProjectClient(self.url("coordinator"), self.secrets["WHICHNEXT_TOKEN"], name))

    def query(self, expression):
        answer = self.http.post(f"{self.url('prometheus')}/api/v1/query", data={"query": expression}).json()
        assert answer["status"] == "success", (expression, answer)
        return answer["data"]["result"]

    def _addressed(self, text, port):
        for name in SERVICES:
            text = text.replace(f"{name}:{port}", f"127.0.0.1:{self.ports[name]}")
        return text.replace("@postgres:5432", f"@127.0.0.1:{self._cluster.port}")

    def _start_prometheus(self):
        """It scrapes every second, so that rates exist soon."""
        service, folder = self.services["prometheus"], self.folder / "deploy" / "prometheus"
        text = self._addressed((folder / "prometheus.yml").read_text(), int(image_variables()["WHICHNEXT_PORT"]))
        for secret in service["secrets"]:
            (folder / secret["source"]).write_text(
                self.secrets[self.config["secrets"][secret["source"]]["environment"]]
            )
        (folder / "prometheus.yml").write_text(re.sub(r": \d+s", ": 1s", text).replace("/run/secrets", str(folder)))
        arguments = [
            argument.replace("=/prometheus", f"={self.volume('prometheus')}").replace("=/etc/prometheus", f"={folder}")
            for argument in service["command"]
        ]
        listen = f"--web.listen-address=127.0.0.1:{self.ports['prometheus']}"
        self._start("prometheus", [program("prometheus"), *arguments, listen], {})
        until(lambda: self._answers("prometheus", "/-/ready"))

    def _start(self, name, command, variables):
        with (self.folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen(command, env=variables, stdout=log, stderr=log, cwd=self.folder)
        self.processes[name] = self.enter_context(process)
        self.callback(process.kill)

    def _answers(self, name, path):
        assert self.processes[name].poll() is None, (self.folder / f"{name}.log").read_text()
        with suppress(httpx.TransportError):
            return self.http.get(self.url(name) + path).is_success
