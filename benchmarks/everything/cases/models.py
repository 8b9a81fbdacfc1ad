"""Training, versions and predictions."""

from benchmarks.everything import inputs, scenes
from benchmarks.everything.registry import case

TAGGED = scenes.Shape(5_000, 1_000, 100, 64), scenes.Shape(20_000, 5_000, 1_000, 64)
MANY_CLASSES = scenes.Shape(2_000, 300, 100, 64), scenes.Shape(10_000, 3_000, 1_000, 64)
LONG = scenes.Shape(1_000, 100, 10, 4_608), scenes.Shape(10_000, 1_000, 10, 4_608)


def tagged(bench):
    """1,000 tags, two on each labelled image."""
    shape = bench.size(*TAGGED)
    bench.project.configure(classes=inputs.class_names(shape.classes), encoder="external", task="multi")
    bench.project.add_vectors(inputs.ids(0, shape.images), shape.vectors(0, shape.images))
    answers = shape.answers(0, shape.labels)
    bench.project.label({name: sorted({tag, inputs.truth(name, 10)}) for name, tag in answers.items()})
    bench.project.train()


def many_classes(bench):
    """Short vectors, so that the classes are what costs."""
    bench.size(*MANY_CLASSES).fill(bench)


def long_vectors(bench):
    """As long as the default encoder's, with all its views."""
    bench.size(*LONG).fill(bench)


def _train_each(bench, task, job):
    """Last of all `auto`, which the scene starts with."""
    for learner in bench.client.learners().items[::-1]:
        if task in learner.tasks:
            options = {"stumps": 10} if learner.name == "gentleboost" else None
            with bench.timed(f"{learner.name}, of 10 stumps" if options else learner.name, job):
                bench.project.train(learner.name, options)


@case(many_classes, "POST P/models", "Project.train", spoils=True)
def train_many_classes(bench):
    shape = bench.size(*MANY_CLASSES)
    _train_each(bench, "single", shape.labels * shape.classes)


@case(scenes.crowd, "POST P/models", spoils=True)
def train_many_labels(bench):
    _train_each(bench, "single", bench.size(*scenes.CROWD).labels)


@case(tagged, "POST P/models", "POST P/next-batch", "GET P/label-issues", spoils=True)
def tags(bench):
    shape = bench.size(*TAGGED)
    _train_each(bench, "multi", job := shape.labels * shape.classes)
    with bench.timed("a batch", job):
        bench.project.next_batch(lease_seconds=0)
    with bench.timed("label issues", job):
        bench.project.label_issues()


@case(scenes.wide, "GET P/models", "PUT P/models/serving", "Project.versions", "Project.serve", spoils=True)
def versions(bench):
    classes, newest = bench.size(*scenes.WIDE).classes, bench.project.train().version
    bench.repeated("list", lambda _: bench.project.versions(), 5, classes)
    bench.repeated("pin and follow", lambda turn: bench.project.serve("latest" if turn % 2 else newest), 6, classes)


def _predict(bench, shape, count):
    vectors, ids = shape.vectors(shape.images, shape.images + count), inputs.ids(shape.images - count, shape.images)
    bench.stop()
    bench.start()
    with bench.timed("the first after a restart"):
        bench.project.predict(vectors=vectors[:1])
    bench.repeated("one vector", lambda turn: bench.project.predict(vectors=vectors[turn, None]), 50)
    with bench.timed("vectors", count):
        bench.project.predict(vectors=vectors, top_k=3)
    with bench.timed("ids", count):
        bench.project.predict(ids=ids, top_k=3)


@case(scenes.crowd, "POST P/predict", "Project.predict")
def predict(bench):
    _predict(bench, bench.size(*scenes.CROWD), bench.size(1_000, 10_000))


@case(scenes.wide, "POST P/predict")
def predict_many_classes(bench):
    _predict(bench, bench.size(*scenes.WIDE), bench.size(200, 2_000))


@case(long_vectors, "POST P/predict", "POST P/next-batch")
def predict_long_vectors(bench):
    _predict(bench, bench.size(*LONG), bench.size(50, 500))
    bench.repeated("a batch", lambda _: bench.project.next_batch(lease_seconds=0), 3)


@case(scenes.thumbnails, "POST P/predict", "Project.predict_in_parts")
def predict_files(bench):
    files = [bench.files / name for name in inputs.ids(0, bench.size(100, 1_000))]
    with bench.timed(job=len(files)):
        list(bench.project.predict_in_parts(files))


@case(
    scenes.wide,
    *("POST P/predictions", "GET P/predictions/{id}", "Project.predict_pool", "Project.save_predictions"),
    spoils=True,
)
def predict_the_pool(bench):
    images = bench.size(*scenes.WIDE).images
    with bench.timed("the job", images):
        job = bench.project.wait_for(bench.project.predict_pool(top_k=3))
    for kind in ("csv", "jsonl"):
        with bench.timed(kind, images):
            bench.project.save_predictions(job, bench.path(kind), format=kind)


@case(scenes.empty, "whichnext simulate")
def simulate(bench):
    count, table = bench.size(1_000, 10_000), bench.path("table.csv")
    rows = (f"{number % 10},{','.join(map(str, row))}" for number, row in enumerate(inputs.vectors(0, count, 10, 16)))
    table.write_text("\n".join(["label," + ",".join(f"x{column}" for column in range(16)), *rows]))
    with bench.timed(job=count):
        bench.command("simulate", table, "--strategy", "auto", "--budget", 50, "--seeds", 1, "--out", bench.path("out"))
