"""Labels, one by one and in bulk, and several people's opinions."""

from urllib.parse import quote

from benchmarks import server
from benchmarks.everything import inputs, scenes
from benchmarks.everything.registry import case


@case(scenes.crowd, "POST P/labels", spoils=True)
def one_label(bench):
    """Each starts a retraining, which the following ones then run beside."""
    shape = bench.size(*scenes.CROWD)
    answers = list(shape.answers(shape.labels, shape.labels + 300).items())
    bench.project.train()
    bench.repeated("while retraining", lambda turn: server.post_labels(bench.http, dict([answers[turn]])), len(answers))


@case(scenes.crowd, "POST P/labels", "Project.label", "Project.skip", spoils=True)
def many_labels(bench):
    shape, count = bench.size(*scenes.CROWD), bench.size(2_000, 20_000)
    first, second, third = (
        shape.answers(at, at + count) for at in range(shape.labels, shape.labels + 3 * count, count)
    )
    with bench.timed("JSON", count):
        bench.project.label(first)
    bench.settle()
    with bench.timed("CSV", count):
        bench.http.post("/labels", content=inputs.label_csv(second), headers={"Content-Type": "text/csv"})
    bench.settle()
    with bench.timed("skips", count):
        bench.project.skip(list(third))


@case(
    scenes.crowd,
    *("GET P/labels", "DELETE P/labels", "DELETE P/labels/{id}", "Project.history", "Project.undo"),
)
def undo(bench):
    bench.repeated("history", lambda turn: bench.project.history(inputs.image_id(turn)))
    bench.repeated("by query", lambda turn: bench.project.undo(inputs.image_id(turn)))
    bench.repeated("by path", lambda turn: bench.http.delete(f"/labels/{quote(inputs.image_id(100 + turn))}"))
    bench.project.label(bench.size(*scenes.CROWD).answers(0, 120))


@case(
    scenes.crowd,
    *("GET P/disagreements", "GET P/annotators", "Project.disagreements", "Project.annotators"),
    spoils=True,
)
def opinions(bench):
    shape = bench.size(*scenes.CROWD)
    bench.project.label(dict.fromkeys(inputs.ids(0, shape.labels // 10), "class 0"), annotator="second")
    bench.settle()
    with bench.timed("ask for two", shape.labels):
        bench.project.configure(opinions=2)
        bench.settle()
    bench.repeated("disagreements", lambda _: bench.project.disagreements(), 5)
    with bench.timed("annotators", shape.labels):
        bench.project.annotators()


@case(scenes.empty, "POST P/labels", spoils=True)
def tags(bench):
    count, names = bench.size(1_000, 10_000), inputs.class_names(bench.size(100, 1_000))
    project = bench.client.project("tags", classes=names, task="multi", encoder="external")
    project.add_vectors(ids := inputs.ids(0, count), inputs.vectors(0, count, 10, 8))
    with bench.timed("label", count):
        project.label({name: names[at % len(names) :][:3] for at, name in enumerate(ids)})
    bench.settle()
    bench.repeated("classes", lambda _: project.classes(), 5, len(names))
    with bench.timed("export", count):
        project.export(bench.path("tags.csv"))
    with bench.timed("merge", count / len(names)):
        project.merge_class(names[5], names[50])
