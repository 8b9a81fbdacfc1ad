"""Labels and models as files, and backups."""

from benchmarks.everything import inputs, scenes
from benchmarks.everything.registry import case
from whichnext.services.coordinator.exchange.formats import FORMATS


def _out_and_in(bench, names, rows):
    for name in names:
        with bench.timed(f"{name} out", rows):
            file = bench.project.export(bench.path(name), format=name)
        with bench.timed(f"{name} back in", rows):
            assert bench.project.import_labels(file).accepted == rows


@case(scenes.crowd, "GET P/export", "POST P/label-imports", "Project.export", "Project.import_labels")
def formats(bench):
    _out_and_in(bench, FORMATS.members, bench.size(*scenes.CROWD).labels)


@case(scenes.finished, "GET P/export", "POST P/label-imports")
def million_rows(bench):
    _out_and_in(bench, ["csv"], bench.size(*scenes.FINISHED).labels)


@case(scenes.photos, "GET P/export", "POST P/label-imports")
def with_photos(bench):
    _out_and_in(bench, ["coco", "folders"], bench.size(*scenes.PHOTOS))


@case(scenes.thumbnails, "GET P/export", "POST P/downloads")
def with_thumbnails(bench):
    _out_and_in(bench, ["cvat", "folders"], bench.size(*scenes.THUMBNAILS) // 5)
    bench.repeated("a link for a browser", lambda _: bench.http.post("/downloads", json={"route": "export"}))


@case(scenes.crowd, "POST P/label-imports", spoils=True)
def new_labels(bench):
    shape = bench.size(*scenes.CROWD)
    by_id = shape.answers(shape.labels, 2 * shape.labels)
    by_name = {
        name.rpartition("/")[2]: label for name, label in shape.answers(2 * shape.labels, 3 * shape.labels).items()
    }
    for step, answers in (("by id", by_id), ("by bare file name", by_name)):
        (file := bench.path("labels.csv")).write_text(inputs.label_csv(answers))
        with bench.timed(step, shape.labels):
            bench.project.import_labels(file)
        bench.settle()


@case(scenes.crowd, "whichnext export", "whichnext import-labels")
def commands(bench):
    file, rows = bench.path("labels.csv"), bench.size(*scenes.CROWD).labels
    with bench.timed("export", rows):
        bench.command("export", "--out", file, "--data", bench.data)
    with bench.timed("import-labels", rows):
        bench.command("import-labels", file, "--data", bench.data)


@case(scenes.wide, "GET P/export/model", "Project.export_model", "whichnext export-model")
def model(bench):
    shape = bench.size(*scenes.WIDE)
    with bench.timed("client", shape.labels):
        bench.project.export_model(bench.path("model.onnx"))
    with bench.timed("command", shape.labels):
        bench.command("export-model", "--out", bench.path("model.onnx"), "--data", bench.data)


def _back_up_and_restore(bench, job):
    backup = bench.path("backup")
    with bench.timed("backup", job):
        bench.command("backup", backup, "--data", bench.data)
    with bench.timed("restore", job):
        bench.command("restore", backup, "--data", bench.path("restored"))


@case(scenes.crowd, "whichnext backup", "whichnext restore", spoils=True)
def backup_of_rows(bench):
    _back_up_and_restore(bench, bench.size(*scenes.CROWD).images)


@case(scenes.thumbnails, "whichnext backup", "whichnext restore")
def backup_of_files(bench):
    _back_up_and_restore(bench, bench.size(*scenes.THUMBNAILS))
