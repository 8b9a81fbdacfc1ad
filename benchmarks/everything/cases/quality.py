"""Audits, automatic labels, and the views of a pool and its labels."""

import time

from benchmarks.everything import inputs, scenes
from benchmarks.everything.cases.selection import label
from benchmarks.everything.registry import case

AUDITED = scenes.Shape(10_000, 300, 5, 16), scenes.Shape(100_000, 300, 5, 16)


def audited(bench):
    """Few labels, so that nearly all the pool is left to the model."""
    bench.size(*AUDITED).fill(bench)


@case(
    audited,
    *("POST P/audits", "GET P/audits", "GET P/audits/{id}", "POST P/audits/{id}/extend", "DELETE P/audits/{id}"),
    *("Project.start_audit", "Project.audits", "Project.audit", "Project.extend_audit", "Project.discard_audit"),
    spoils=True,
)
def audit(bench):
    shape, project = bench.size(*AUDITED), bench.project

    def answer(count):
        label(bench, project.next_batch(count).items, shape.classes)
        while project.audit(number).state != "done":
            time.sleep(0.1)
        bench.settle()

    with bench.timed("start and score", shape.images):
        number = project.start_audit(300, max_error=0.1).id
        bench.settle()
    with bench.timed("answer, and label automatically", shape.images):
        answer(300)
    bench.repeated("read", lambda _: project.audit(number), 5)
    bench.repeated("list", lambda _: project.audits(), 5)
    bench.repeated("advice", lambda _: project.status(), 5)
    with bench.timed("extend and answer", shape.images):
        project.extend_audit(number, 100)
        answer(100)
    with bench.timed("discard", shape.images):
        project.discard_audit(number)


@case(
    scenes.crowd,
    *("GET P/label-issues", "POST P/label-issues/confirm", "DELETE P/label-issues/confirm"),
    *("Project.label_issues", "Project.confirm", "Project.unconfirm"),
    spoils=True,
)
def label_issues(bench):
    with bench.timed("first", bench.size(*scenes.CROWD).labels):
        bench.project.label_issues()
    ids = inputs.ids(0, bench.size(1_000, 10_000))
    with bench.timed("confirm", len(ids)):
        bench.project.confirm(ids)
    bench.repeated("again", lambda _: bench.project.label_issues(), 5, len(ids))
    bench.repeated("unconfirm", lambda turn: bench.project.unconfirm(ids[turn]))


@case(audited, "GET P/duplicates", "GET P/duplicates/members", "Project.duplicates", "Project.duplicates_of")
def duplicates(bench):
    with bench.timed("first", bench.size(*AUDITED).images):
        while not bench.http.get("/duplicates").json()["complete"]:
            pass
    bench.repeated("a page", lambda _: next(bench.project.duplicates(), None), 5)
    bench.repeated("of one image", lambda turn: bench.project.duplicates_of(inputs.image_id(turn)), 5)


@case(scenes.crowd, "GET P/novel", "GET P/map", "POST P/search", "Project.novel", "Project.map", "Project.search")
def views(bench):
    bench.repeated("novel", lambda _: bench.project.novel(), 3)
    bench.repeated("map", lambda _: bench.project.map(), 3)
    images = bench.size(*scenes.CROWD).images
    bench.repeated("search", lambda turn: bench.project.search(like=inputs.image_id(turn)), 3, images)


@case(scenes.wide, "GET P/label-issues", "GET P/novel", "GET P/map")
def views_of_many_classes(bench):
    shape = bench.size(*scenes.WIDE)
    with bench.timed("label issues", shape.labels * shape.classes):
        bench.project.label_issues()
    bench.repeated("novel", lambda _: bench.project.novel(), 3, shape.classes)
    bench.repeated("map", lambda _: bench.project.map(), 3, shape.classes)
