"""Projects, classes, tokens, and what the service says of itself."""

import subprocess
import sys

from benchmarks.everything import inputs, scenes
from benchmarks.everything.registry import case
from whichnext import Client


@case(scenes.crowd, "GET P", "PUT P", "Project.status", "Project.configure", "Client.project")
def status(bench):
    bench.repeated("read", lambda _: bench.client.project().status(), 5)
    bench.repeated("configure", lambda turn: bench.project.configure(stream_budget=turn / 100), 5)


@case(scenes.crowd, "GET /metrics", "GET /healthz", "GET /readyz")
def health(bench):
    for route in ("/metrics", "/healthz", "/readyz"):
        bench.repeated(route, lambda _, route=route: bench.http.get(route), 5)


@case(scenes.crowd, "GET P/classes", "GET P/progress", "Project.classes", "Project.progress")
def progress(bench):
    bench.repeated("classes", lambda _: bench.project.classes(), 5)
    bench.repeated("progress", lambda _: bench.project.progress(), 5)


@case(scenes.crowd, "GET P/allowance", "PUT P/allowance", "Project.allowance", "Project.allow")
def allowance(bench):
    bench.repeated("set", lambda turn: bench.project.allow(images=10**7 + turn))
    bench.repeated("read", lambda _: bench.project.allowance())


@case(scenes.crowd, "whichnext serve")
def restart(bench):
    bench.stop()
    with bench.timed("until the first status"):
        bench.start()
        bench.project.status()


@case(scenes.crowd, "POST P/classes/rename", "Project.rename_class")
def rename_class(bench):
    with bench.timed():
        bench.project.rename_class("class 0", "renamed")
    bench.project.rename_class("renamed", "class 0")


@case(scenes.finished, "POST P/classes/merge", "Project.merge_class", spoils=True)
def merge_class(bench):
    shape = bench.size(*scenes.FINISHED)
    with bench.timed(job=shape.labels / shape.classes):
        bench.project.merge_class("class 0", "class 1")


@case(
    scenes.finished,
    *("POST P/classes/relabel", "DELETE P/classes/{name}", "Project.relabel_class", "Project.remove_class"),
    spoils=True,
)
def empty_a_class(bench):
    shape = bench.size(*scenes.FINISHED)
    with bench.timed("relabel", shape.labels / shape.classes):
        bench.project.relabel_class("class 0")
    bench.settle()
    with bench.timed("remove"):
        bench.project.remove_class("class 0")


@case(scenes.crowd, "DELETE P", "Project.delete", spoils=True)
def delete_project(bench):
    with bench.timed("with the purge", bench.size(*scenes.CROWD).images):
        bench.project.delete()
        bench.settle()


@case(scenes.wide, "PUT P")
def many_classes(bench):
    count = bench.size(*scenes.WIDE).classes
    with bench.timed("create", count):
        bench.client.project("more", classes=inputs.class_names(count), encoder="external")
    bench.repeated("status", lambda _: bench.project.status(), 5, count)
    bench.repeated("classes", lambda _: bench.project.classes(), 5, count)
    bench.repeated("progress", lambda _: bench.project.progress(), 5, count)


@case(scenes.projects, "GET /projects", "GET /metrics", "Client.projects")
def many_projects(bench):
    bench.repeated("list", lambda _: bench.client.projects(), 5, bench.size(*scenes.PROJECTS))
    bench.repeated("/metrics", lambda _: bench.http.get("/metrics"), 5, bench.size(*scenes.PROJECTS))


@case(
    scenes.projects,
    *("GET /strategies", "GET /learners", "GET /encoders"),
    *("Client.strategies", "Client.learners", "Client.encoders"),
)
def registries(bench):
    for call in (bench.client.strategies, bench.client.learners, bench.client.encoders):
        bench.repeated(call.__name__, lambda _, call=call: call(), 5)


@case(
    scenes.projects,
    *("POST /tokens", "GET /tokens", "DELETE /tokens/{id}", "GET /whoami"),
    *("Client.create_token", "Client.tokens", "Client.revoke_token", "Client.whoami", "Client.close"),
)
def tokens(bench):
    count, made = bench.size(20, 200), []
    bench.repeated("create", lambda _: made.append(bench.client.create_token("predict", project="default")), count)
    bench.repeated("list", lambda _: bench.client.tokens(), job=count)
    holder = Client(bench.url, made[-1].token)
    bench.repeated("whoami", lambda _: holder.whoami())
    holder.close()
    bench.repeated("revoke", lambda turn: bench.client.revoke_token(made[turn].id))


@case(scenes.projects, "whichnext token", "whichnext token create", "whichnext token list", "whichnext token revoke")
def token_commands(bench):
    for words in ([], ["create", "--role", "metrics"], ["list"]):
        with bench.timed(" ".join(words[:1])):
            printed = bench.command("token", *words, "--data", bench.data)
    with bench.timed("revoke"):
        bench.command("token", "revoke", printed.splitlines()[-1].partition(",")[0], "--data", bench.data)


@case(scenes.empty)
def help_text(bench):
    """Not through the launcher, whose counters import more than this does."""
    command = [sys.executable, "-m", "whichnext", "--help"]
    bench.repeated("", lambda _: subprocess.run(command, capture_output=True, check=True), 10)
