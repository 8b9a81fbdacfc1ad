"""A real Label Studio on loopback, as `.ci/install-label-studio` leaves it, and the people who work in it."""

import os
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx

from tests.support.client import ok, until
from whichnext.shared import label_studio

HOME = Path(os.environ.get("TEST_LABEL_STUDIO") or Path(__file__).parents[2] / "build" / "label-studio")
PASSWORD = "a-password-for-tests"
_QUIET = {"COLLECT_ANALYTICS": "false", "LATEST_VERSION_CHECK": "false", "SENTRY_DSN": "", "FRONTEND_SENTRY_DSN": ""}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Studio:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        shutil.copytree(HOME / "data", folder / "data")
        self.start()

    def start(self):
        places = {"LABEL_STUDIO_BASE_DATA_DIR": str(self.folder / "data"), "XDG_CONFIG_HOME": str(self.folder)}
        loopback_backend = {"ML_BLOCK_LOCAL_IP": "false", "SSRF_PROTECTION_ENABLED": "false"}
        command = [HOME / "venv/bin/label-studio", "start", "--no-browser", "--internal-host", "127.0.0.1"]
        environment = {"PATH": os.environ["PATH"], **_QUIET, **places, **loopback_backend}
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                [*command, "--port", str(self.port)], env=environment, stdout=log, stderr=log
            )
        try:
            until(self._ready, 240)
        except BaseException:
            self.kill()
            raise

    def _ready(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def kill(self):
        self.process.kill()
        self.process.wait()


class Person(httpx.Client):
    """Signed in with a cookie, making the calls that the web page makes."""

    def __init__(self, url, email, door):
        super().__init__(base_url=url, timeout=60, limits=httpx.Limits(max_keepalive_connections=0))
        self.email = email
        self.get(f"/user/{door}/")
        form = {"email": email, "password": PASSWORD, "csrfmiddlewaretoken": self.cookies["csrftoken"]}
        assert self.post(f"/user/{door}/", data={**form, "how_find_us": "Other", "elaborate": "a test"}).is_redirect
        self.headers["X-CSRFToken"] = self.cookies["csrftoken"]

    def next_task(self, project):
        response = self.post("/api/dm/actions", params={"id": "next_task", "project": project}, json={})
        return None if response.status_code == 404 else ok(response)

    def answer(self, task, *names, skip=False, control=label_studio.CONTROL, image=label_studio.IMAGE):
        body = {"result": label_studio.result(names, control, image), "was_cancelled": skip}
        return ok(self.post(f"/api/tasks/{task['id']}/annotations/", json=body))

    def correct(self, annotation, *names):
        ok(self.patch(f"/api/annotations/{annotation['id']}/", json={"result": label_studio.result(names)}))

    def tasks(self, project):
        return ok(self.get("/api/tasks", params={"project": project, "fields": "all", "page_size": 500}))["tasks"]

    def new_project(self, title, form):
        return ok(self.post("/api/projects/", json={"title": title, "label_config": form}))["id"]

    def project(self, number):
        return ok(self.get(f"/api/projects/{number}/"))
