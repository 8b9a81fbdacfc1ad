"""Boxes, detectors and detection."""

from benchmarks.everything.registry import case
from tests.support.micrographs import encoded, listed, micrograph

SLIDES = 6, 60


def slides(bench):
    """Micrographs, each with eight particles."""
    bench.project.configure(encoder="palette")
    bench.project.upload({f"{seed}.png": encoded(micrograph(seed)[0]) for seed in range(bench.size(*SLIDES))})
    bench.project.wait_until_embedded()


@case(
    slides,
    *("POST P/boxes", "GET P/boxes", "DELETE P/boxes", "DELETE P/boxes/{id}"),
    *("POST P/detectors", "GET P/detectors", "POST P/detect", "whichnext detect"),
    *("Project.set_boxes", "Project.boxes", "Project.remove_boxes"),
    *("Project.train_detector", "Project.detectors", "Project.detect"),
    spoils=True,
)
def detection(bench):
    project, count = bench.project, bench.size(*SLIDES)
    boxed = [{"id": f"{seed}.png", "boxes": listed(micrograph(seed)[1])} for seed in range(count)]
    with bench.timed("send boxes", count):
        project.set_boxes(boxed)
    bench.repeated("list boxes", lambda _: list(project.boxes()), 5, count)
    with bench.timed("train", count):
        project.wait_for(project.train_detector())
    bench.repeated("list detectors", lambda _: project.detectors(), 5)
    with bench.timed("detect by id", count):
        list(project.detect(ids=[image["id"] for image in boxed]))

    width, height = size = bench.size((1_264, 948), (4_000, 3_000))
    (large := bench.path("large.png")).write_bytes(encoded(micrograph(0, size)[0]))
    with bench.timed("detect in a large picture", width * height):
        list(project.detect([large]))
    with bench.timed("the command", width * height):
        bench.command("detect", large, "--project", "default", "--data", bench.data)
    with bench.timed("remove boxes"):
        project.remove_boxes("0.png")
        bench.http.delete("/boxes/1.png")
