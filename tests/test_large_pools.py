"""What only shows with more images than one transaction, page or piece holds."""

import io
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from sqlalchemy import Engine, event

from tests.support import tallies
from tests.support.client import ok, refusal, until
from tests.support.deployment import Deployment
from whichnext.services.coordinator.catalog import projects
from whichnext.services.coordinator.gauges import Gauges

SIZE = 5_200
IDS = [f"{'ab'[number % 10 == 0]}/{number:04}.png" for number in range(SIZE)]
VECTORS = 1 + np.random.default_rng(0).random((SIZE, 2), np.float32)


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def server(request, tmp_path_factory):
    url = request.getfixturevalue("postgres_cluster").database() if request.param == "postgres" else None
    with Deployment(tmp_path_factory.mktemp("large"), database_url=url) as running:
        yield running


def labelled(server, task="single"):
    project = server.project(classes=["a", "b", "c"], encoder="external", learner="logistic", task=task)
    project.add(IDS, VECTORS)
    rows = "".join(f"{name},{name[0]}\n" for name in IDS)
    assert ok(project.post("label-imports", content="id,label\n" + rows)) == {"accepted": SIZE}
    return project


def sizes(server, project):
    """By class, once the tallies are seen to agree with the rows."""
    project_id = server.coordinator.project(project.name).id
    with server.coordinator.backend.db.read() as connection:
        assert tallies.kept(connection, project_id) == tallies.counted(connection, project_id)
    return {item["name"]: item["labeled"] for item in ok(project.get("classes"))["items"]}


@contextmanager
def listening(name, listener):
    event.listen(Engine, name, listener, named=True)
    try:
        yield
    finally:
        event.remove(Engine, name, listener)


@contextmanager
def between_pieces(server, action):
    """Runs `action` once, after the first transaction that writes label events and before the next of its thread."""
    fired = threading.Event()

    def listener(statement, **_):
        if statement.startswith("INSERT INTO label_events") and not fired.is_set():
            fired.set()
            server.coordinator.backend.db.after_commit(action)

    with listening("before_cursor_execute", listener):
        yield


@pytest.mark.parametrize("task", ["single", "multi"])
def test_labels_are_taken_during_a_merge_and_follow_it(server, task):
    project, seen = labelled(server, task), []

    def meanwhile():
        seen.append(sizes(server, project)["a"])
        project.label({IDS[0]: "a", IDS[1]: "a", IDS[-1]: "b"})

    with between_pieces(server, meanwhile):
        ok(project.post("classes/merge", json={"name": "a", "into": "c"}))
    assert 0 < seen[0] < 4_680
    assert sizes(server, project) == {"b": 520, "c": 4_680}
    assert [item["id"] for item in project.images(label="c", limit=1_000)] == sorted({*IDS} - {IDS[-1]})[:1_000]


def test_a_label_given_to_a_returned_image_outlives_the_relabelling(server):
    project = labelled(server)
    with between_pieces(server, lambda: project.label({IDS[1]: "a", IDS[-1]: "c"})):
        ok(project.post("classes/relabel", json={"name": "a"}))
    assert sizes(server, project) == {"a": 1, "b": 520, "c": 1}
    assert project.counts()["labeled"] == 522


def test_more_opinions_are_asked_of_every_label_there_is(server):
    project = labelled(server)
    project.label({IDS[1]: "b", IDS[-1]: "b", IDS[-10]: "a"}, annotator="second")
    project.configure(opinions=2)
    until(lambda: project.counts()["disputed"] == 3)
    assert sizes(server, project) == {"a": 4_678, "b": 519, "c": 0}


def test_rows_far_apart_in_a_file_are_checked_together(server):
    project = server.project(classes=["a", "b"], encoder="external", learner="logistic")
    project.add(IDS, VECTORS)
    rows = "id,label\n" + "".join(f"{name[2:] if at % 2 else name},{name[0]}\n" for at, name in enumerate(IDS))
    detail = refusal(project.post("label-imports", content=rows + f"{IDS[2]},b\n"), 422)
    assert f"line {SIZE + 2}: {IDS[2]!r} has another answer at line 4" in detail
    assert project.counts()["labeled"] == 0
    ok(project.post("label-imports", content=rows))
    exported = [line.split(",")[:2] for line in project.get("export").text.splitlines()[1:]]
    assert exported == [[name, name[0]] for name in sorted(IDS)]
    arrays = np.load(io.BytesIO(project.get("vectors").content))
    assert arrays["ids"].tolist() == IDS and np.array_equal(arrays["vectors"], VECTORS)


def test_status_reads_no_image_and_a_filtered_page_sorts_none(server):
    project, statements = labelled(server), []
    ok(project.post("classes/relabel", json={"name": "a"}))
    ok(project.post("models"))
    with listening(
        "before_cursor_execute", lambda statement, parameters, **_: statements.append((statement, parameters))
    ):
        project.status(), project.get("classes"), server.http.get("/metrics")
        assert not [text for text, _ in statements if "FROM images" in text]
        for query in ({}, {"state": "unlabeled"}, {"state": "labeled"}, {"label": "b"}):
            assert len(project.images(limit=5, **query)) == 5
    pages = [(text, values) for text, values in statements if "ORDER BY images.name" in text]
    assert len(pages) == 4
    with server.coordinator.backend.db.write() as connection:
        sqlite = connection.dialect.name == "sqlite"
        connection.exec_driver_sql("SELECT 1" if sqlite else "ANALYZE images")
        for text, values in pages:
            plan = str(connection.exec_driver_sql(f"EXPLAIN {'QUERY PLAN' * sqlite} {text}", values).all())
            assert "ix_images_" in plan and "TEMP B-TREE" not in plan and "Sort" not in plan, plan


def test_the_sums_of_many_labels_are_shelved_and_outlast_a_sweep(server):
    project = labelled(server)
    ok(project.post("models", json={"learner": "auto"}))
    server.sweep()
    assert sum(key.endswith(".shelf") for key in server.stored_files(project, "geometry")) == 1


def test_lists_and_metrics_take_as_many_statements_for_any_number_of_projects(server):
    def statements_with_another_project():
        project = server.project(classes=["a", "b"], encoder="external")
        project.add(IDS[:100], VECTORS[:100])
        project.label({name: name[0] for name in IDS[:20]})
        project.predict(vectors=VECTORS[:2].tolist())
        gauges, thread, seen = Gauges(server.coordinator.backend), threading.current_thread(), []
        (drifting,) = (one for one in gauges.collect() if one.name.endswith("drift_distance"))
        assert project.name in {sample.labels["project"] for sample in drifting.samples}
        with listening("before_cursor_execute", lambda **_: seen.append(threading.current_thread())):
            projects.every(server.coordinator.backend)
            list(gauges.collect())
        return seen.count(thread)

    assert statements_with_another_project() == statements_with_another_project()
