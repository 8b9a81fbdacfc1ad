"""The Python client, over HTTP and in process."""

import csv
import subprocess
import sys
import uuid

import httpx
import numpy as np
import psutil
import pytest

from tests.support.deployment import TOKEN, Deployment, Process
from tests.support.docs import DOCS, examples
from tests.support.files import bad_among_good, write
from tests.support.palette import blobs, picture, pictures, truth
from whichnext import Client
from whichnext.cli import predicting
from whichnext.client.project import Project
from whichnext.shared.errors import Conflict, Invalid, NotFound, Unauthorized, Unavailable
from whichnext.shared.settings import Settings
from whichnext.shared.spreadsheet import cell_tags

COLOURS = ["red", "green", "blue"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="module", params=["server", "local"])
def client(request, server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    with (
        Client(server.url, TOKEN) if request.param == "server" else Client.local(folder, allow_root=[server.root]) as c
    ):
        yield c


@pytest.fixture
def colours(client):
    return client.project(uuid.uuid4().hex, classes=COLOURS, encoder="palette")


class Wire(httpx.HTTPTransport):
    """Keeps the requests, and lets `meddle` replace the answer to each once the server has given it."""

    def __init__(self, meddle=lambda request, response: response):
        super().__init__()
        self.requests, self.meddle = [], meddle

    def handle_request(self, request):
        self.requests.append(request)
        return self.meddle(request, super().handle_request(request))


def test_the_whole_loop(colours, tmp_path):
    images, seen = pictures(6), []
    outcomes = colours.upload(write(tmp_path / "in", images), progress=lambda *step: seen.append(step))
    assert ({o.id for o in outcomes if o.status == "added"}, seen[-1]) == (set(images), (18, 18))
    assert colours.wait_until_embedded().counts.embedded == 18
    batch = colours.next_batch(6, annotator="a")
    assert colours.picture(batch.items[0]) == images[batch.items[0].id]
    assert colours.renew(annotator="a").ids == sorted(item.id for item in batch.items)
    assert colours.label({item.id: truth(item.id) for item in batch.items[:4]}, annotator="a") == 4
    colours.skip(batch.items[4].id)
    assert colours.release(annotator="a").ids == [batch.items[5].id]
    colours.undo(batch.items[4].id)
    assert [event.kind for event in colours.history(batch.items[4].id)] == ["skip", "undo"]
    assert colours.serve(colours.train().version).pinned
    assert [p.label for p in colours.predict(ids=list(images)).predictions] == [truth(name) for name in images]
    assert len(colours.export(tmp_path / "out" / "labels.csv").read_text().splitlines()) == 5
    assert [image.id for image in colours.images(state="labeled")] == sorted(item.id for item in batch.items[:4])


def test_a_bad_file_fails_in_its_own_place(colours, tmp_path):
    given = {**bad_among_good(), "gone.png": tmp_path / "gone.png", "line\nbreak": picture("red")}
    given['é "a"\\b/../c.png'] = picture("green")
    outcomes = colours.upload(given)
    assert [o.id for o in outcomes] == [name.replace("\n", "\ufffd") for name in given]
    assert [o.id for o in outcomes if o.status == "added"] == ["red.png", "blue.png", 'é "a"\\b/../c.png']
    colours.wait_until_embedded()
    found = {item.id: item for item in colours.predict(given).predictions}
    assert (found["blue.png"].label, "cannot be read" in found["gone.png"].error) == ("blue", True)


def test_a_folder_is_imported_in_place_and_searched(colours, server):
    folder = write(server.root / colours.name, pictures(2))
    assert colours.wait_for(colours.import_folder(folder, labels_from_folders=True)).added == 6
    assert [(item.name, item.labeled) for item in colours.progress().classes] == [(name, 2) for name in COLOURS]
    queries = [{"text": "blue"}, {"like": "blue/0.png"}, {"file": folder / "blue/1.png"}]
    assert [colours.search(**query, limit=1)[0].label for query in queries] == ["blue"] * 3
    assert len(colours.map()) == 6


def test_any_number_of_vectors_goes_in_and_out(client):
    project = client.project("vectors", classes=list("abc"), encoder="external")
    ids, vectors = blobs(700)
    project.add_vectors(np.array(ids), vectors)
    assert np.array_equal(dict(zip(*project.vectors(), strict=True))["b/7"], vectors[707])
    assert len(list(project.images())) == 2100
    project.label({name: truth(name) for name in ids[::350]})
    vectors[2050] = np.nan
    answers = project.predict(vectors=vectors).predictions
    assert [(item.id, item.label) for item in answers if item.error] == [("2050", None)]
    assert answers[2099].label == "c"


def test_classes_are_edited_by_any_name(colours):
    colours.configure(classes=["..", "a/b?c"])
    colours.rename_class("red", "crimson")
    colours.merge_class("green", "blue")
    for name in ("..", "a/b?c"):
        colours.remove_class(name)
    assert [item.name for item in colours.classes()] == ["crimson", "blue"]


def test_errors_are_the_services_own(client, colours, tmp_path):
    with pytest.raises(NotFound, match="absent"):
        client.project("absent").status()
    with pytest.raises(Invalid, match="No label was saved"):
        colours.label({"absent.png": "red"})
    with pytest.raises(Invalid, match="clases"):
        colours.configure(clases=["a"])
    with pytest.raises(NotFound, match="Check the path"):
        colours.upload(tmp_path / "fotos")
    with pytest.raises(Invalid, match="csv"):
        colours.export(tmp_path / "out", format="parchment")
    assert not list(tmp_path.iterdir())


def test_a_wrong_token_or_address_is_named(server):
    with pytest.raises(Unauthorized):
        Client(server.url, "wrong").projects()
    with pytest.raises(Invalid, match="http://"):
        Client("localhost:8000", TOKEN)


def test_a_batch_whose_answer_was_lost_is_reserved_once(server):
    def lose_first(request, response):
        if request.url.path.endswith("next-batch") and not lost:
            lost.append(response.read())
            raise httpx.ReadError("lost")
        return response

    lost = []
    project = Client(server.url, TOKEN, transport=Wire(lose_first)).project("lossy", encoder="external")
    project.add_vectors(*blobs())
    batch = project.next_batch(5)
    assert (batch.model_dump_json().encode(), project.status().counts.leased) == (lost[0], 5)


def test_a_busy_server_is_asked_again_as_often_as_allowed(server):
    wire = Wire(lambda *_: httpx.Response(503, headers={"Retry-After": "0"}))
    with pytest.raises(Unavailable, match="503"):
        Client(server.url, TOKEN, retries=30, transport=wire).projects()
    assert len(wire.requests) == 31


def test_uploads_are_split_by_count_and_by_bytes(server):
    project = Client(server.url, TOKEN, transport=(wire := Wire())).project("split", encoder="palette")
    project.upload({f"{index}.png": picture("red") for index in range(65)})
    project.upload({f"{index}.jpg": bytes(32 * 2**20) for index in range(3)})
    assert [request.read().count(b"filename=") for request in wire.requests[1:]] == [64, 1, 2, 1]


def test_a_download_that_breaks_off_leaves_no_file(server, tmp_path):
    def broken():
        yield b"id,label\n"
        raise httpx.ReadError("cut")

    client = Client(server.url, TOKEN, transport=Wire(lambda *_: httpx.Response(200, content=broken())))
    with pytest.raises(Unavailable, match="broke off"):
        client.project().export(tmp_path / "labels.csv")
    assert not list(tmp_path.iterdir())


def test_a_local_client_opens_no_port_and_shares_or_frees_its_folder(tmp_path, monkeypatch):
    def ports():
        return {c.laddr for c in psutil.Process().net_connections() if c.status == psutil.CONN_LISTEN}

    monkeypatch.setenv("WHICHNEXT_TOKEN", TOKEN)
    before = ports()
    with Client.local(tmp_path) as first:
        with Client.local(tmp_path) as second:
            second.project("p", classes=["a"], encoder="external")
        assert (first.project("p").status().classes, ports()) == (["a"], before)
        with pytest.raises(Conflict, match="Another whichnext"):
            Client.local(tmp_path, cache=tmp_path / "other")
    with Process("serve", "--data", tmp_path) as running, running.client("p") as direct:
        through = Client.local(tmp_path)
        through.project("p", classes=["b"])
        assert direct.status()["classes"] == ["a", "b"]
    with through, Process("serve", "--data", tmp_path):
        assert through.project("p").status().classes == ["a", "b"]


def test_a_remote_client_imports_no_service():
    probe = "import sys, whichnext; print('httpx' in sys.modules); whichnext.Client; print('fastapi' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).split() == ["False", "False"]


def test_the_examples_of_the_docs_run_and_every_method_is_listed(tmp_path, monkeypatch, capsys):
    photos = {
        name.replace("red", "cat").replace("blue", "dog"): data for name, data in pictures(12, ("red", "blue")).items()
    }
    write(
        tmp_path, {"new.jpg": picture("blue", kind="JPEG"), **{f"photos/{name}": data for name, data in photos.items()}}
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WHICHNEXT_ENCODER", "palette")
    exec(examples("client.md"), {"input": truth})
    printed = capsys.readouterr().out.splitlines()
    assert (printed[0], "'horse' is not a class" in printed[1]) == ("dog", True)
    assert len((tmp_path / "labels.csv").read_text().splitlines()) == 21
    text = (DOCS / "client.md").read_text()
    assert [name for name in dir(Project) if not name.startswith("_") and f"`{name}`" not in text] == []


def test_the_predict_command_puts_all_tags_in_one_cell(tmp_path, capsysbinary):
    mixed = {f"{name}/{index}.png": picture(name) for name in ("red", "blue", "magenta") for index in range(4)}
    tags = {"red": ["red"], "blue": ["blue"], "magenta": ["red", "blue"]}
    with Client.local(tmp_path / "data") as client:
        project = client.project(classes=["red", "blue"], task="multi", encoder="palette")
        project.upload(mixed)
        project.label({name: tags[truth(name)] for name in mixed})
        project.wait_until_embedded()
        project.train()
    new = write(tmp_path / "new", {"both.png": picture("magenta"), "empty.png": b""})
    assert not predicting.predict(Settings(data=tmp_path / "data", token=TOKEN), "default", [new])
    header, both, empty = csv.reader(capsysbinary.readouterr().out.decode().splitlines())
    assert (header, set(cell_tags(both[1]))) == (["id", "label", "confidence", "error"], {"red", "blue"})
    assert (empty[0], "empty" in empty[3]) == ((new / "empty.png").as_posix(), True)
