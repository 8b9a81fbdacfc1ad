"""Webhooks, connectors, Label Studio's ML backend, and the processes of a split deployment."""

import hashlib
import sys
from contextlib import ExitStack

from fastapi import FastAPI

from benchmarks.everything import inputs, scenes
from benchmarks.everything.registry import case
from tests.support import cvat, label_studio
from tests.support.deployment import WORKERS, serving
from whichnext.shared import label_form
from whichnext.shared.api.platforms import Run
from whichnext.shared.label_studio import ID_KEY


@case(
    scenes.projects,
    *("POST P/webhooks", "GET P/webhooks", "DELETE P/webhooks/{id}"),
    *("Project.subscribe", "Project.webhooks", "Project.unsubscribe"),
)
def webhooks(bench):
    made = []
    with serving(FastAPI()) as receiver:
        bench.repeated("subscribe", lambda turn: made.append(bench.project.subscribe(f"{receiver}/{turn}")), 10)
        bench.repeated("list", lambda _: bench.project.webhooks())
        bench.repeated("unsubscribe", lambda turn: bench.project.unsubscribe(made[turn].id), 10)


@case(
    scenes.projects,
    *("POST P/connections", "POST P/connections/notes", "GET P/connections/notes"),
    *("Project.claim_connection", "Project.write_notes", "Project.read_notes"),
)
def notes(bench):
    run, count = Run(connection="platform", run="first"), bench.size(2_000, 20_000)
    bench.repeated("claim", lambda _: bench.project.claim_connection(run))
    with bench.timed("write", count):
        bench.project.write_notes(run, {str(number): {"images": [inputs.image_id(number)]} for number in range(count)})
    with bench.timed("read", count):
        bench.project.read_notes(run.connection)


@case(scenes.thumbnails, "POST P/images/matches", "Project.match_images")
def matches(bench):
    digests = [hashlib.sha256(path.read_bytes()).hexdigest() for path in bench.files.rglob("*.jpg")]
    with bench.timed(job=len(digests)):
        bench.project.match_images(digests)


@case(
    scenes.crowd,
    *(f"GET /label-studio/{{project}}/{route}" for route in ("health", "versions")),
    *(f"POST /label-studio/{{project}}/{route}" for route in ("setup", "predict", "webhook")),
)
def ml_backend(bench):
    tasks = [{"id": number, "data": {ID_KEY: inputs.image_id(number)}} for number in range(bench.size(100, 1_000))]
    form = label_form.new(inputs.class_names(bench.size(*scenes.CROWD).classes), multiple=False)
    for method, route in (("GET", "health"), ("GET", "versions"), ("POST", "setup"), ("POST", "webhook")):
        bench.repeated(route, lambda _, m=method, r=route: bench.http.request(m, f"/label-studio/default/{r}"))
    body = {"tasks": tasks, "label_config": form}
    bench.repeated("predict", lambda _: bench.http.post("/label-studio/default/predict", json=body), 5, len(tasks))


def _connect(bench, platform, url, *options, **variables):
    command = ["connect", platform, "--url", url, "--once", "--data", bench.data, *options]
    for step in ("first pass", "second pass"):
        with bench.timed(step, bench.size(5, 50)):
            bench.command(*command, **variables)


@case(scenes.thumbnails, "whichnext connect cvat", spoils=True)
def connect_cvat(bench):
    with serving(cvat.StandIn().app) as url:
        _connect(bench, "cvat", url, "--batch", bench.size(5, 50), CVAT_ACCESS_TOKEN=cvat.TOKEN)


@case(scenes.thumbnails, "whichnext connect label-studio", spoils=True)
def connect_label_studio(bench):
    if not list(label_studio.HOME.glob("ready-*")):
        print("Left out: Label Studio is not installed. Run .ci/install-label-studio.", file=sys.stderr)
        return
    with ExitStack() as stack:
        stack.callback((studio := label_studio.Studio(bench.path("studio"))).kill)
        token = label_studio.Person(studio.url, "ann@example.org", "login").post("/api/token/").json()["token"]
        _connect(bench, "label-studio", studio.url, "--window", bench.size(5, 50), LABEL_STUDIO_API_KEY=token)


@case(scenes.projects, "whichnext service", "whichnext cluster scheduler", "whichnext cluster worker")
def start_up(bench):
    with ExitStack() as stack:
        for name in WORKERS:
            with bench.timed(name):
                bench.address(stack.enter_context(bench.running("service", name, "--port", 0, "--data", bench.data)))
    with ExitStack() as stack:
        place = {"WHICHNEXT_DASK_URL": f"tcp://127.0.0.1:{label_studio.free_port()}", "WHICHNEXT_DATA": bench.data}
        for name in ("scheduler", "worker"):
            with bench.timed(f"Dask {name}"):
                bench.address(stack.enter_context(bench.running("cluster", name, **place)))
