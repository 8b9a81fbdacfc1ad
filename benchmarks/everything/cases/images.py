"""Images and vectors: in, out, listed and removed."""

import base64
from itertools import islice
from urllib.parse import quote

from benchmarks import server
from benchmarks.everything import inputs, scenes
from benchmarks.everything.registry import case
from whichnext import Client


def _take_in(bench, count):
    """Each project has a crop of its own, or it would be given the vectors of another."""
    project = bench.client.project("uploaded", encoder="palette", crop=(0, 0, 1, 0.99))
    with bench.timed("upload and embed", count):
        project.upload(bench.files)
        project.wait_until_embedded()
    with bench.timed("upload again", count):
        project.upload(bench.files)
    project = bench.client.project("imported", encoder="palette", crop=(0, 0, 0.99, 1))
    with bench.timed("import and embed", count):
        job = project.wait_for(project.import_folder(bench.files))
    assert job.added == count, job
    with bench.timed("import again", count):
        project.wait_for(project.import_folder(bench.files))
    bench.repeated("list imports", lambda _: bench.http.get("/projects/imported/imports"))
    with bench.timed("whichnext embed", count):
        bench.command("embed", bench.files, "--encoder", "palette", "--out", bench.path("vectors.npz"))


@case(
    scenes.thumbnails,
    *("POST P/images", "POST P/imports", "GET P/imports", "GET /jobs/{id}", "whichnext embed"),
    *("Project.upload", "Project.import_folder", "Project.wait_for", "Project.wait_until_embedded"),
    spoils=True,
)
def thumbnails_in(bench):
    _take_in(bench, bench.size(*scenes.THUMBNAILS))


@case(scenes.photos, "POST P/images", "POST P/imports", spoils=True)
def photos_in(bench):
    _take_in(bench, bench.size(*scenes.PHOTOS))


@case(scenes.photos, "GET /signed/{number}/{signature}", "Project.picture")
def picture(bench):
    image = next(bench.project.images())
    bench.repeated("as it is", lambda _: bench.project.picture(image), 5)
    bench.repeated("256 pixels", lambda _: bench.project.picture(image, size=256), 5)


@case(scenes.photos, "whichnext predict", "Client.local", "Client.from_settings", spoils=True)
def through_the_folder(bench):
    with bench.timed("whichnext predict", bench.size(*scenes.PHOTOS)):
        bench.command("predict", bench.files, "--data", bench.data)
    (bench.data / "token").write_text(bench.token)
    with bench.timed("Client.local"), Client.local(bench.data) as client:
        client.project().status()


@case(scenes.thumbnails, "GET /folders")
def folders(bench):
    path = (bench.files / inputs.image_id(0)).parent
    files = len(list(path.iterdir()))
    bench.repeated("", lambda _: bench.http.get("/folders", params={"path": str(path)}), job=files)


@case(scenes.crowd, "GET P/images", "Project.images")
def pages(bench):
    last = max(inputs.ids(0, 97))
    deep = base64.urlsafe_b64encode(last.encode()).decode()
    filters = {"first": {}, "deep": {"cursor": deep}, "of a class": {"label": "class 3"}}
    filters |= {state: {"state": state} for state in ("labeled", "unlabeled", "leased", "skipped", "embedding")}
    filters["deep and labeled"] = {"cursor": deep, "state": "labeled"}
    for step, query in filters.items():
        bench.repeated(step, lambda _, query=query: bench.http.get("/images", params=query), 5)
    with bench.timed("10,000 through the client"):
        list(islice(bench.project.images(), 10_000))


@case(scenes.finished, "GET P/images")
def pages_of_a_finished_pool(bench):
    for step, query in {"of a class": {"label": "class 3"}, "unlabeled": {"state": "unlabeled"}}.items():
        bench.repeated(step, lambda _, query=query: bench.http.get("/images", params=query), 5)


@case(scenes.crowd, "DELETE P/images", "DELETE P/images/{id}", "Project.remove_image")
def remove(bench):
    start = bench.size(*scenes.CROWD).images - 100
    bench.repeated("by query", lambda turn: bench.project.remove_image(inputs.image_id(start + turn)))
    bench.repeated("by path", lambda turn: bench.http.delete(f"/images/{quote(inputs.image_id(start + 50 + turn))}"))


@case(scenes.crowd, "GET P/vectors", "Project.vectors")
def vectors_out(bench):
    with bench.timed(job=bench.size(*scenes.CROWD).images):
        bench.project.vectors()


@case(scenes.wide, "POST P/vectors", "Project.add_vectors", spoils=True)
def vectors_in(bench):
    shape, count = bench.size(*scenes.WIDE), bench.size(5_000, 50_000)
    ids, vectors = inputs.ids(shape.images, shape.images + count), shape.vectors(shape.images, shape.images + count)
    with bench.timed("through the client", count):
        bench.project.add_vectors(ids, vectors)
    with bench.timed("as one .npz", count):
        server.add_vectors(bench.http, ids, vectors, id_prefix="npz/")
    body = {"ids": ids[: count // 50], "vectors": vectors[: count // 50].tolist()}
    with bench.timed("as JSON", count // 50):
        bench.http.post("/vectors", json=body, params={"id_prefix": "json/"})


@case(scenes.crowd, "POST P/vectors")
def one_vector_in(bench):
    shape = bench.size(*scenes.CROWD)
    bench.repeated("", lambda turn: bench.project.add_vectors([f"new {turn}"], shape.vectors(turn, turn + 1)))


@case(scenes.thumbnails, "PUT P", spoils=True)
def change_encoder(bench):
    with bench.timed(job=bench.size(*scenes.THUMBNAILS)):
        bench.project.configure(encoder="coarse")
        bench.project.wait_until_embedded()
