"""The CVAT connector against a stand-in, and through it the sync loop that both connectors share."""

import itertools
import logging
import time
import uuid

import pytest

from tests.support import cvat as stand_in
from tests.support.deployment import TOKEN, Deployment, run, serving
from tests.support.palette import blobs, pictures, truth
from whichnext import Client
from whichnext.connectors.cvat import Cvat
from whichnext.connectors.ledger import Superseded
from whichnext.connectors.sync import Options, connect

COLOURS = ["red", "green", "blue"]


class Killed(BaseException):
    pass


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="module")
def cvat():
    platform = stand_in.StandIn()
    with serving(platform.app) as platform.url:
        yield platform


class Pair:
    """A project on each side."""

    def __init__(self, server, cvat, each=4, **settings):
        self.cvat, self.client, self.files = cvat, Client(server.url, TOKEN), pictures(each)
        self.project = self.client.project(uuid.uuid4().hex, classes=COLOURS, **settings)
        self.project.upload(self.files)
        self.project.wait_until_embedded()
        self.connected = Client(server.url, TOKEN)
        self.platform = Cvat(cvat.url, stand_in.TOKEN, 3)

    def start(self, window=1, **options):
        self.sync = connect(self.connected, self.project.name, self.platform, None, Options(window, **options))
        self.sync.step()

    @property
    def number(self):
        return next(n for n, project in self.cvat.projects.items() if project["name"] == self.project.name)

    def tasks(self):
        return [number for number, task in self.cvat.tasks.items() if task["project_id"] == self.number]

    def images(self, task):
        names = {content: name for name, content in self.files.items()}
        return [names[content] for content in self.cvat.frames[task]]

    def complete(self, task, user="ann"):
        self.cvat.set_state(task, "completed", user)
        self.sync.step()

    def labels(self):
        return {i.id: i.label if i.labels is None else i.labels for i in self.project.images(state="labeled")}

    def skipped(self):
        return {image.id for image in self.project.images(state="skipped")}


@pytest.fixture
def pair(server, cvat):
    return Pair(server, cvat)


def test_batches_go_out_with_suggestions_and_completed_jobs_come_back(pair, cvat):
    expected = [item.id for item in pair.project.next_batch(6, lease_seconds=0).items]
    pair.start(window=2)
    first, second = pair.tasks()
    assert pair.images(first) + pair.images(second) == expected
    a, b, c = pair.images(first)
    suggested = [(tag["frame"], cvat.labels[tag["label_id"]]["name"], tag["source"]) for tag in cvat.tags[first]]
    assert suggested == [(0, truth(a), "auto"), (1, truth(b), "auto"), (2, truth(c), "auto")]
    other = next(name for name in COLOURS if name != truth(b))
    cvat.tag(first, 1, other, keep=True)
    cvat.tag(first, 2)
    cvat.set_state(first, "in progress")
    pair.sync.step()
    assert (pair.labels(), len(pair.tasks())) == ({}, 2)
    pair.complete(first)
    assert (pair.labels(), pair.skipped(), len(pair.tasks())) == ({a: truth(a), b: other}, {c}, 3)
    assert [event.annotator for event in pair.project.history(a)] == ["ann"]


def test_labels_stand_through_review_until_corrected_or_rejected(pair, cvat):
    pair.start()
    a, b, c = pair.images(task := pair.tasks()[0])
    pair.complete(task)
    cvat.set_state(task, "new", "bob")
    cvat.tag(task, 0, "blue")
    cvat.deleted[task].append(1)
    pair.sync.step()
    assert pair.labels() == {name: truth(name) for name in (a, b, c)}
    pair.complete(task, "bob")
    assert (pair.labels(), pair.skipped()) == ({a: "blue", c: truth(c)}, {b})
    cvat.set_state(task, "rejected")
    pair.sync.step()
    assert (pair.labels(), pair.skipped()) == ({}, set())


@pytest.mark.parametrize("forget", [False, True])
def test_a_deleted_task_is_a_skip_if_open_and_tidying_if_finished(pair, cvat, forget):
    pair.start(window=2, forget_deleted=forget)
    finished, waiting = pair.tasks()
    pair.complete(finished)
    cvat.delete(finished)
    cvat.delete(waiting)
    pair.start(forget_deleted=forget)
    assert (set(pair.labels()), pair.skipped()) == (
        set(() if forget else pair.images(finished)),
        set(pair.images(waiting)),
    )


def test_an_unusable_answer_is_reported_held_and_taken_once_it_can_be(pair, cvat, caplog):
    pair.start(window=2)
    task, other = pair.tasks()
    a, b, c = pair.images(task)
    pair.project.rename_class("green", "lime")
    for frame, names in enumerate([["green"], ["red", "blue"], ["red"]]):
        cvat.tag(task, frame, *names)
        cvat.tag(other, frame, "red")
    gone, *kept = pair.images(other)
    pair.project.remove_image(gone)
    cvat.set_state(other, "completed")
    with caplog.at_level(logging.WARNING):
        pair.complete(task)
    assert pair.labels() == dict.fromkeys([c, *kept], "red")
    assert [part in caplog.text for part in ("not a class", "several classes", gone)] == [True] * 3
    assert "green" not in pair.project.status().classes
    pair.project.release(annotator=pair.sync.link.connection)
    pair.start(window=9)
    assert [name for number in pair.tasks()[2:] for name in pair.images(number) if name in (a, b)] == []
    pair.project.configure(classes=["green"])
    cvat.tag(task, 1, "blue")
    pair.sync.step()
    assert (pair.labels()[a], pair.labels()[b], list(pair.sync.problems())) == ("green", "blue", [other])


def test_what_is_undone_or_merged_here_stays_so_and_can_be_asked_again(pair, cvat):
    pair.start()
    task = pair.tasks()[0]
    for frame, name in enumerate(COLOURS):
        cvat.tag(task, frame, name)
    pair.complete(task)
    a, b, c = pair.images(task)
    pair.project.relabel_class("red")
    pair.project.merge_class("green", "blue")
    cvat.set_state(task, "completed", "ann")
    pair.start(window=9)
    assert (pair.labels(), pair.sync.problems()) == ({b: "blue", c: "blue"}, {})
    assert sum(a in pair.images(number) for number in pair.tasks()) == 2


def test_tags_and_classes_added_on_either_side(server, cvat, caplog):
    pair = Pair(server, cvat, task="multi")
    pair.start()
    a, b, c = pair.images(task := pair.tasks()[0])
    cvat.add_labels(pair.number, [stand_in.Label(name="theirs"), stand_in.Label(name="box", type="rectangle")])
    pair.project.configure(classes=["ours", "long" * 20])
    pair.sync.step()
    for frame, names in enumerate([["red", "theirs"], [], ["ours"]]):
        cvat.tag(task, frame, *names)
    pair.complete(task)
    assert pair.labels() == {a: ["red", "theirs"], b: [], c: ["ours"]}
    assert (pair.project.status().classes[3:], "64 characters" in caplog.text) == (
        ["ours", "long" * 20, "theirs"],
        True,
    )


def test_a_kill_after_any_request_loses_and_doubles_nothing(server, cvat):
    """Each round is cut off one request later than the last, on either side, until one runs to its end."""
    pair = Pair(server, cvat, each=20)
    left = None

    def count(response):
        nonlocal left
        if left is not None and response.request.method != "GET" and not (left := left - 1):
            raise Killed

    for http in (pair.platform.remote.http, pair.connected._session.http):
        http.event_hooks["response"] = [count]
    pair.start()
    for cut in itertools.count(1):
        cvat.set_state(pair.tasks()[-1], "completed", "ann")
        try:
            left = cut
            pair.start(transit_seconds=0.01)
            break
        except Killed:
            left = None
            time.sleep(0.02)
            pair.start()
    *finished, waiting = map(pair.images, pair.tasks())
    names = [name for images in finished for name in images]
    assert (cut > 12, len(finished), len({*names, *waiting})) == (True, cut, 3 * cut + 3)
    assert {name: [event.label for event in pair.project.history(name)] for name in pair.labels()} == {
        name: [truth(name)] for name in names
    }
    assert {(len(cvat.tags[task]), "batch " in cvat.tasks[task]["name"]) for task in pair.tasks()} == {(3, True)}


def test_an_image_that_wants_another_opinion_is_not_queued_again(server, cvat):
    pair = Pair(server, cvat, opinions=2)
    pair.start()
    pair.complete(pair.tasks()[0])
    assert len({name for task in pair.tasks() for name in pair.images(task)}) == 6


def test_a_second_connector_takes_over_from_the_first(pair, cvat):
    pair.start()
    first = pair.sync
    pair.start()
    cvat.set_state(pair.tasks()[0], "completed")
    with pytest.raises(Superseded):
        first.run(0)
    assert (pair.labels(), len(pair.tasks())) == ({}, 1)


def test_the_command_takes_a_data_folder_without_a_server(cvat, tmp_path):
    with Client.local(tmp_path) as client:
        project = client.project("alone", classes=COLOURS, encoder="external")
        project.add_vectors(list(files := pictures(2)), blobs(2)[1])
        project.upload(files)
    command = ["connect", "cvat", "--url", cvat.url, "--project", "alone", "--data", tmp_path, "--batch", 2, "--once"]
    refused = run(*command, CVAT_ACCESS_TOKEN="wrong")
    assert (refused.returncode, "CVAT_ACCESS_TOKEN" in refused.stderr, "Traceback" in refused.stderr) == (
        1,
        True,
        False,
    )
    assert run(*command, CVAT_USERNAME="ann", CVAT_PASSWORD="secret").returncode == 0
    assert [len(cvat.frames[n]) for n, task in cvat.tasks.items() if task["name"].startswith("alone")] == [2, 2]
