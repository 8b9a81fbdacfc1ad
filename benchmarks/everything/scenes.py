"""The data folders that cases start from. Each is built once for each size, through the API, and then copied."""

from dataclasses import dataclass

from benchmarks import server
from benchmarks.everything import inputs

_BLOCK = 20_000


@dataclass(frozen=True)
class Shape:
    """A project of vectors, of which the first `labels` are labelled."""

    images: int
    labels: int
    classes: int
    dimensions: int
    learner: str = "auto"

    def vectors(self, start, stop):
        return inputs.vectors(start, stop, self.classes, self.dimensions)

    def answers(self, start, stop):
        return {name: inputs.truth(name, self.classes) for name in inputs.ids(start, stop)}

    def fill(self, bench, name="default"):
        names = inputs.class_names(self.classes)
        project = bench.client.project(name, classes=names, encoder="external", learner=self.learner)
        for start in range(0, self.images, _BLOCK):
            stop = min(start + _BLOCK, self.images)
            project.add_vectors(inputs.ids(start, stop), self.vectors(start, stop))
        if self.labels:
            bench.http.post(f"/projects/{name}/label-imports", content=inputs.label_csv(self.answers(0, self.labels)))
            project.train()
        return project


# Small, then large: `bench.size(*CROWD)`.
CROWD = Shape(10_000, 1_000, 20, 64), Shape(1_000_000, 100_000, 20, 64)
FINISHED = Shape(10_000, 10_000, 4, 8, "logistic"), Shape(1_000_000, 1_000_000, 4, 8, "logistic")
WIDE = Shape(5_000, 500, 100, 768), Shape(50_000, 5_000, 1_000, 768)
THUMBNAILS = 500, 5_000
PHOTOS = 3, 30
PROJECTS = 5, 50


def empty(bench):
    """A project with classes and no images."""
    bench.project.configure(classes=inputs.COLOURS, encoder="palette")


def crowd(bench):
    """A million vectors and 100,000 labels."""
    bench.size(*CROWD).fill(bench).next_batch(lease_seconds=0, wait=True)


def finished(bench):
    """A million labels, with a quick learner, as it is there for the cases on rows."""
    bench.size(*FINISHED).fill(bench)


def wide(bench):
    """1,000 classes, and vectors as long as the default encoder's."""
    bench.size(*WIDE).fill(bench).next_batch(lease_seconds=0, wait=True)


def thumbnails(bench):
    """Uploaded from `bench.files`. The first fifth is labelled."""
    _pictures(bench, count := bench.size(*THUMBNAILS), inputs.THUMBNAIL, count // 5)


def photos(bench):
    """Of 12 megapixels, uploaded from `bench.files` and all labelled."""
    _pictures(bench, count := bench.size(*PHOTOS), inputs.PHOTO, count)


def projects(bench):
    """50 projects of 2,000 vectors."""
    for name in ["default", *(f"project {number}" for number in range(1, bench.size(*PROJECTS)))]:
        Shape(2_000, 100, 10, 16).fill(bench, name)


def _pictures(bench, count, size, labels):
    bench.project.configure(classes=inputs.COLOURS, encoder="palette")
    bench.project.upload(inputs.write_pictures(bench.files, count, size))
    bench.project.wait_until_embedded()
    server.post_labels(bench.http, {name: inputs.colour_of(name) for name in inputs.ids(0, labels)})
    bench.project.train()
