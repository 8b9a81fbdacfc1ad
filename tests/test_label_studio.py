"""The connector and the ML backend, against a real Label Studio."""

import base64
import subprocess
import uuid
from contextlib import ExitStack

import httpx
import pytest
from fastapi import FastAPI, Request, Response
from sklearn.datasets import load_digits

from tests.support.client import ok, until
from tests.support.deployment import TOKEN, Deployment, Process, _command, run, serving
from tests.support.label_studio import HOME, Person, Studio
from tests.support.palette import picture, pictures, truth
from whichnext import Client
from whichnext.cli import demo
from whichnext.connectors.label_studio import LabelStudio
from whichnext.connectors.sync import Options, connect
from whichnext.shared import label_form
from whichnext.shared.errors import Conflict, Unauthorized
from whichnext.shared.label_studio import ID_KEY, choices

COLOURS = ["red", "green", "blue"]


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    if not list(HOME.glob("ready-*")):
        pytest.skip("Label Studio is not installed. Run .ci/install-label-studio.")
    running = Studio(tmp_path_factory.mktemp("studio"))
    yield running
    running.kill()


@pytest.fixture(scope="module")
def ann(studio):
    return Person(studio.url, "ann@example.org", "login")


@pytest.fixture(scope="module")
def bob(studio):
    return Person(studio.url, "bob@example.org", "signup")


@pytest.fixture(scope="module")
def personal_token(ann):
    return ok(ann.post("/api/token/"))["token"]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("server")) as server, Client(server.url, TOKEN) as client:
        client.url = server.url
        yield client


@pytest.fixture
def start(client, studio, personal_token):
    """Starts a connector. The project's number in Label Studio becomes its `number`."""

    def start(name, window=4, token=personal_token, title=None):
        platform = LabelStudio(studio.url, token)
        sync = connect(client, name, platform, title, Options(window))
        sync.number, sync.http = int(sync.link.page.split("/")[-2]), platform.remote.http
        sync.step()
        return sync

    return start


def colours(client, classes=COLOURS, **settings):
    project = client.project(uuid.uuid4().hex, classes=classes, **settings)
    project.upload(pictures(6))
    project.wait_until_embedded()
    return project


def labels(project):
    return {
        image.id: image.label if image.labels is None else image.labels for image in project.images(state="labeled")
    }


def image(task):
    return task["data"][ID_KEY]


def test_two_annotators_label_40_digits_while_everything_is_killed(
    studio, ann, bob, personal_token, tmp_path, dinov2_weights, cache
):
    folder, data = demo.write(tmp_path / "digits"), tmp_path / "data"
    for path in sorted(folder.iterdir())[100:]:
        path.unlink()
    right = {f"digit-{index:03}.png": demo.CLASSES[digit] for index, digit in enumerate(load_digits().target)}
    serve = ["serve", folder, "--data", data, "--classes", ",".join(demo.CLASSES), "--project", "digits"]
    command = ["connect", "label-studio", "--url", studio.url, "--project", "digits", "--data", data, "--interval", 0.2]
    seen = []

    def server():
        return stack.enter_context(Process(*serve, WHICHNEXT_ENCODER="dinov2-small", WHICHNEXT_CACHE=cache))

    def connector():
        started = subprocess.Popen(
            **_command(command, {"LABEL_STUDIO_API_KEY": personal_token}), stdout=subprocess.PIPE
        )
        stack.enter_context(started)
        stack.callback(started.kill)
        return started, int(started.stdout.readline().split("/")[-2])

    def label(pairs):
        for _ in range(pairs):
            held = [(person, until(lambda p=person: p.next_task(number), 200)) for person in (ann, bob)]
            for person, task in held:
                person.answer(task, right[image(task)])
                seen.append((task["id"], image(task), person.email))

    with ExitStack() as stack:
        with (ours := server()).client("digits") as project:
            until(lambda: project.counts()["embedded"] == 100, 200)
            first = project.ids(10, lease_seconds=0)
        link, number = connector()
        label(3)
        link.kill()
        label(2)
        link, _ = connector()
        label(5)
        ours.process.kill()
        studio.kill()
        studio.start()
        project = stack.enter_context(server().client("digits"))
        label(10)
        until(lambda: project.counts()["labeled"] == 40 and len(ann.tasks(number)) == 50, 200)
        link.terminate()
        assert link.wait(30) == 0

        assert [name for _, name, _ in seen[:10]] == first
        tasks = ann.tasks(number)
        assert [task_id for task_id, _, _ in seen] == [task["id"] for task in tasks[:40]]
        assert len({image(task) for task in tasks}) == 50
        for _, name, email in seen:
            events = ok(project.get("labels", params={"id": name}))["items"]
            assert [(event["label"], event["annotator"]) for event in events] == [(right[name], email)]
        assert all(choices(task["predictions"][0]["result"])[0] in demo.CLASSES for task in tasks[40:])


def test_corrections_skips_and_deletions_come_back(client, start, ann, bob):
    project = colours(client)
    sync = start(project.name, token=ok(ann.get("/api/current-user/token"))["token"])
    task = bob.next_task(sync.number)
    assert choices(task["predictions"][0]["result"]) == [truth(image(task))]
    assert bob.get(task["data"]["image"]).content == project.picture(
        next(i for i in project.images() if i.id == image(task))
    )
    tasks = ann.tasks(sync.number)
    a, b, c, d = map(image, tasks)
    corrected, deleted, _ = bob.answer(tasks[0], "red"), ann.answer(tasks[1], "red"), ann.answer(tasks[2], skip=True)
    ok(ann.delete(f"/api/tasks/{tasks[3]['id']}/"))
    sync.step()
    assert (labels(project), {i.id for i in project.images(state="skipped")}) == ({a: "red", b: "red"}, {c, d})

    bob.correct(corrected, "blue")
    ok(ann.delete(f"/api/annotations/{deleted['id']}/"))
    sync.step()
    assert labels(project) == {a: "blue"}
    assert [(event.label, event.annotator) for event in project.history(a)] == [("red", bob.email), ("blue", bob.email)]

    ok(ann.delete(f"/api/tasks/{tasks[0]['id']}/"))
    sync.step()
    assert labels(project) == {a: "blue"}
    assert sum(image(task) == b for task in ann.tasks(sync.number)) == 1


def test_a_quiet_pass_reads_no_task_and_an_expired_pass_is_renewed(client, start, ann):
    project = colours(client)
    sync, requests = start(project.name), []
    sync.step()
    sync.http.event_hooks["request"].append(requests.append)
    sync.http.auth._header = "Bearer expired.long.ago"
    sync.step()
    assert [request.url.path for request in requests if request.method != "GET"] == ["/api/token/refresh/"]
    listings = [request.url.params for request in requests if request.url.path == "/api/tasks"]
    assert [("updated_at" in query["query"], query["page_size"] == "1") for query in listings] == [
        (True, False),
        (False, True),
    ]


def test_suggestions_that_an_import_dropped_are_sent_again(client, start, ann):
    """Label Studio does that when its database was locked, which cannot be brought about at will."""

    def drop(request):
        if "return_task_ids" in request.url.params:
            request.stream = httpx.ByteStream(request.content.replace(b'"predictions"', b'"forgotten__"'))

    sync = start(colours(client).name, window=1)
    sync.http.event_hooks["request"].append(drop)
    ann.answer(first := ann.next_task(sync.number), truth(image(first)))
    sync.step()
    task = ann.next_task(sync.number)
    assert [choices(prediction["result"]) for prediction in task["predictions"]] == [[truth(image(task))]]


def test_tags_cross_both_ways_and_unasked_ones_stay_unknown(client, start, ann):
    awkward = 'R&D <"$cost">'
    project = colours(client, [*COLOURS, awkward], task="multi")
    sync = start(project.name)
    early, empty, late = ann.tasks(sync.number)[:3]
    written = ann.project(sync.number)["parsed_label_config"]["label"]["labels"][3]
    ann.answer(early, "red", written)
    ann.answer(empty)
    project.configure(classes=["ours"])
    form = label_form.extended(ann.project(sync.number)["label_config"], ["theirs"])
    ok(ann.patch(f"/api/projects/{sync.number}/", json={"label_config": form}))
    sent = []
    client._session.http.event_hooks["request"] = [sent.append]
    sync.step()
    ann.answer(late, "theirs", "ours")
    sync.step()
    assert labels(project) == {image(early): ["red", awkward], image(empty): [], image(late): ["ours", "theirs"]}
    assert ann.project(sync.number)["parsed_label_config"]["label"]["labels"][4:] == ["theirs", "ours"]
    posts = [httpx.Response(200, content=r.content).json()["labels"] for r in sent if r.url.path.endswith("/labels")]
    assert [[item["unknown"] for item in post] for post in posts] == [[["ours", "theirs"]] * 2, [[]]]


def test_a_project_is_taken_over_with_its_images_and_annotations(client, start, ann, bob):
    form = """<View><!-- theirs --><Image name="img" value="$photo"/><Choices name="colour" toName="img">
        <Choice value="red" alias="r"/><Choice value="green"/><Choice value="blue"/></Choices></View>"""
    number, files, elsewhere, heard = ann.new_project("Their colours", form), pictures(4), FastAPI(), []
    for name, content in files.items():
        ok(ann.post(f"/api/projects/{number}/import", files={"file": (name.replace("/", "-"), content)}))

    @elsewhere.get("/{colour}.png")
    def hosted(colour: str, request: Request):
        heard.append({"authorization", "cookie"} & set(request.headers))
        return Response(picture(colour)) if colour in COLOURS else Response(status_code=404)

    with serving(elsewhere) as url:
        inline = "data:image/png;base64," + base64.b64encode(picture("green")).decode()
        more = [{"data": {"photo": address}} for address in (f"{url}/blue.png", f"{url}/lost.png", inline)]
        ok(ann.post(f"/api/projects/{number}/import", json=more))
        tasks = ann.tasks(number)
        ann.answer(tasks[0], "r", control="colour", image="img")
        bob.answer(tasks[4], "green", control="colour", image="img")
        sync = start("Their colours", window=0)
        project = client.project("Their colours")
        project.wait_until_embedded()
        assert (project.status().counts.images, project.status().classes, heard) == (14, COLOURS, [set(), set()])
        assert sorted(labels(project).values()) == ["green", "red"]
        assert [(task, "404" in problem) for task, problem in sync.problems().items()] == [(tasks[13]["id"], True)]
        expected = [int(item.id.split("-")[1]) for item in project.next_batch(5, lease_seconds=0, wait=True).items]
        sync = start("Their colours", window=5, title=str(number))
    for index, task_id in enumerate(expected):
        task = (person := (ann, bob)[index % 2]).next_task(number)
        assert task["id"] == task_id
        person.answer(task, *choices(task["predictions"][0]["result"]), control="colour", image="img")
        sync.step()
    assert (len(labels(project)), len(ann.tasks(number))) == (7, 15)
    project.configure(classes=["pink"])
    sync.step()
    assert ("pink" in (now := ann.project(number)["label_config"]), "<!-- theirs -->" in now) == (True, True)


def test_an_image_that_both_sides_hold_is_not_taken_twice(client, start, ann):
    project = colours(client)
    number = ann.new_project(project.name, label_form.new(COLOURS, multiple=False))
    same = next(project.images())
    ok(ann.post(f"/api/projects/{number}/import", files={"file": ("renamed.png", project.picture(same))}))
    ann.answer(ann.tasks(number)[0], "green")
    start(project.name)
    assert (labels(project), project.status().counts.images) == ({same.id: "green"}, 18)


def test_the_ml_backend_fills_in_the_form(client, ann):
    project = colours(client)
    project.train()
    number = ann.new_project("Predicted", label_form.new(COLOURS, multiple=False))
    tasks = [{"data": {"image": f"/data/local-files/?d=photos%2F{name}"}} for name in ("blue/1.png", "absent.png")]
    ok(ann.post(f"/api/projects/{number}/import", json=tasks))
    backend = {"project": number, "url": f"{client.url}/label-studio/{project.name}", "title": "whichnext backend"}
    backend |= {"auth_method": "BASIC_AUTH", "basic_auth_user": "anyone"}
    assert ann.post("/api/ml/", json={**backend, "basic_auth_pass": "wrong"}).status_code == 400
    ok(
        ann.post(
            "/api/ml/", json={**backend, "basic_auth_pass": client.create_token("predict", project=project.name).token}
        )
    )
    task = ann.next_task(number)
    assert [choices(prediction["result"]) for prediction in task["predictions"]] == [["blue"]]
    ann.answer(task, "blue")
    assert ann.next_task(number)["predictions"] == []


def test_what_cannot_work_is_refused_with_its_cause(client, start, studio, ann, personal_token):
    project = colours(client)
    for token in ("wrong", "wrong.personal.token"):
        with pytest.raises(Unauthorized, match="LABEL_STUDIO_API_KEY"):
            start(project.name, token=token)
    ann.new_project("For tags", label_form.new(COLOURS, multiple=True))
    with pytest.raises(Conflict, match="multi"):
        start(project.name, title="For tags")
    command = ["connect", "label-studio", "--url", studio.url, "--server", client.url, "--once", "--project"]
    assert run(*command, project.name, LABEL_STUDIO_API_KEY=personal_token).returncode == 0
    with pytest.raises(Conflict, match="came from the project"):
        start(colours(client).name, title=project.name)
    result = run(*command, "absent", LABEL_STUDIO_API_KEY=personal_token)
    assert (result.returncode, "no project 'absent'" in result.stderr) == (1, True)
