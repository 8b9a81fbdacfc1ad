"""Batches by every strategy, leases, the grid and streams."""

from benchmarks.everything import inputs, scenes
from benchmarks.everything.registry import case


def label(bench, items, classes):
    bench.project.label({item.id: inputs.truth(item.id, classes) for item in items})


def rounds(bench, step, classes, times, job=1, **request):
    """Label a batch, and wait for the next from a model that holds those labels."""
    items = bench.project.next_batch(wait=True, **request).items

    def one_round(_):
        nonlocal items
        label(bench, items, classes)
        items = bench.project.next_batch(wait=True, **request).items

    bench.repeated(step, one_round, times, job)
    bench.project.release()


@case(scenes.crowd, "POST P/next-batch", "Project.next_batch", spoils=True)
def batches(bench):
    shape = bench.size(*scenes.CROWD)
    bench.stop()
    bench.start()
    with bench.timed("the first after a restart", shape.labels):
        bench.project.next_batch(lease_seconds=0, wait=True)
    rounds(bench, "a round", shape.classes, 5, shape.labels)
    bench.repeated("with a prefix", lambda _: bench.project.next_batch(prefix="shoot 5/", lease_seconds=0), 3)
    with bench.timed("the largest", size := bench.size(100, 1_000)):
        bench.project.next_batch(size, lease_seconds=0)
    with bench.timed("after correcting an old label", shape.labels):
        bench.project.label({inputs.image_id(shape.labels // 2): "class 1"})
        bench.project.next_batch(lease_seconds=0, wait=True)


@case(scenes.wide, "POST P/next-batch", spoils=True)
def strategies(bench):
    classes = bench.size(*scenes.WIDE).classes
    rounds(bench, "a round", classes, 3, classes)
    for name in (strategy.name for strategy in bench.client.strategies().items):
        options = {"committee_size": 2} if "vote" in name or "committee" in name else None
        with bench.timed(f"{name}, of two members" if options else name, classes):
            bench.project.next_batch(strategy=name, strategy_options=options, lease_seconds=0, wait=True)


@case(scenes.projects, "POST P/next-batch", "POST P/predict")
def projects_in_turn(bench):
    projects = [bench.client.project(status.name) for status in bench.client.projects()]
    vector, count = inputs.vectors(0, 1, 10, 16), len(projects)
    for step in ("first", "again"):
        bench.repeated(f"batch, {step}", lambda turn: projects[turn].next_batch(lease_seconds=0), count)
        bench.repeated(f"predict, {step}", lambda turn: projects[turn].predict(vectors=vector), count)


@case(scenes.crowd, "POST P/leases/renew", "POST P/leases/release", "Project.renew", "Project.release", spoils=True)
def leases(bench):
    count = len(bench.project.next_batch(bench.size(100, 1_000), strategy="random").items)
    bench.repeated("renew", lambda _: bench.project.renew(), 5, count)
    with bench.timed("release", count):
        bench.project.release()


@case(scenes.wide, "POST P/grid", spoils=True)
def grid(bench):
    bench.repeated("", lambda _: bench.http.post("/grid", json={}), 3, bench.size(*scenes.WIDE).classes)


@case(scenes.crowd, "POST P/stream", spoils=True)
def stream(bench):
    shape, count = bench.size(*scenes.CROWD), bench.size(500, 5_000)
    vectors = shape.vectors(shape.images, shape.images + count + 20).tolist()
    bench.repeated("one vector", lambda turn: bench.http.post("/stream", json={"vectors": [vectors[count + turn]]}))
    with bench.timed("many, all kept", count):
        bench.http.post("/stream", json={"vectors": vectors[:count]}, params={"budget": 1})
