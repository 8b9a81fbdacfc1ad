"""Write the fixture of a stored format. Run it when a release has a new database revision, and commit the archive.

python -m tests.formats.write [--code FOLDER]

FOLDER holds the package `whichnext` of an earlier release, as `pip install --target` leaves it.
"""

import argparse
import hashlib
import json
import sqlite3
import tarfile
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.parse import quote

import httpx

from tests.formats import archive
from tests.support.client import ok, until
from tests.support.deployment import TOKEN, Process, run, with_palette
from tests.support.micrographs import encoded, listed, micrograph
from tests.support.palette import blobs, picture, pictures, tagged, tags_of

ANNOTATOR_TOKEN = "wn_an-annotator-of-the-fixtures"
ODD_ID = "red/żółć 写真 #1.png"


def get(*paths):
    return [{"path": path} for path in paths]


def of_any(project, ids):
    """Asked of every project that has a model."""
    ok(project.post("models"))
    base, versions = f"/projects/{project.name}", ok(project.get("models"))["items"]
    asked = get(base, *(f"{base}/{route}" for route in ("classes", "models", "vectors", "images?limit=1000")))
    asked += get(*(f"{base}/labels?id={quote(name)}" for name in ids))
    asked += [{"path": f"{base}/predict", "json": {"ids": ids}}]
    return asked + [{"path": f"{base}/predict?version={one['version']}", "json": {"ids": ids}} for one in versions]


def colours(project):
    project.configure(classes=["red", "green", "blue", "lime", "cyan"], seed=7)
    project.upload({**pictures(7), ODD_ID: picture("red"), "lime/0.jpg": picture("lime", kind="JPEG")})
    project.label(list(pictures(2)))
    ok(project.put("models/serving", json={"version": ok(project.post("models"))["version"]}))
    project.label([*pictures(6), ODD_ID, "lime/0.jpg"], annotator="ann")
    project.label({"red/3.png": "blue"}, annotator="bo")
    project.label({"red/3.png": "red"}, annotator="bo")
    ok(project.post("labels", json={"labels": [{"id": "green/6.png", "skip": True}]}))
    project.label(["blue/6.png"])
    ok(project.delete("labels/blue/6.png"))
    ok(project.post("classes/merge", json={"name": "lime", "into": "green"}))
    ok(project.post("classes/rename", json={"name": "cyan", "to": "türkis"}))
    ok(project.delete("images/red/0.png"))
    items = project.images()
    asked = of_any(project, [item["id"] for item in items])
    asked += [{"path": "/projects/colours/predict", "files": {"new.png": picture("blue").hex()}}]
    return asked + get(*(item["url"].removeprefix(project.server) for item in items))


def supplied(project):
    ids, vectors = blobs(20, spread=1.0)
    project.configure(classes=[*"abc"], encoder="external")
    for part in range(3):
        project.add(ids[part::3], vectors[part::3])
    project.label(ids[::4])
    for learner in ("logistic", "svm"):
        ok(project.post("models", json={"learner": learner}))
    return of_any(project, ids[::5])


def tags(project):
    ids, vectors = tagged(60)
    project.configure(classes=[*"abc"], encoder="external", task="multi")
    project.add(ids, vectors)
    ok(project.post("labels", json={"labels": [{"id": name, "labels": tags_of(name)} for name in ids[:30]]}))
    return of_any(project, ids[::5])


def audited(project):
    ids, vectors = blobs(110, dimensions=6, spread=0.2)
    project.configure(classes=[*"abc"], encoder="external")
    project.add(ids, vectors)
    project.label(ids[::15])
    audit = ok(project.post("audits", json={"n": 150}))["id"]
    project.label(project.ids(150))
    until(lambda: project.images(state="auto"))
    return of_any(project, ids[::40]) + get(f"/projects/audited/audits/{audit}")


def particles(project):
    drawn = {str(seed): micrograph(seed) for seed in range(2)}
    project.configure(encoder="external")
    project.upload({name: encoded(pixels) for name, (pixels, _) in drawn.items()}, settle=False)
    ok(project.post("boxes", json={"images": [{"id": name, "boxes": listed(b)} for name, (_, b) in drawn.items()]}))
    assert project.finished(ok(project.post("detectors", json={"stumps": 16})))["state"] == "done"
    detect = {"path": "/projects/particles/detect", "json": {"ids": ["0"]}}
    return [*get("/projects/particles/boxes", "/projects/particles/detectors"), detect]


def around(project, http):
    """What hangs on a project without being part of its pool. The webhook is for an event that never comes."""
    study = ok(project.post("studies", json={"length": 12}))
    ok(httpx.put(f"{study['link'].replace('#', '/')}/people/{'a' * 32}", json={"name": "bo"}))
    until(lambda: ok(http.get(f"/jobs/{study['id']}"))["state"] == "done")
    ok(project.post("webhooks", json={"url": f"{project.server}/hook", "events": ["import.done"]}))
    ok(project.post("connections", json={"connection": "studio", "run": "1"}))
    ok(project.post("connections/notes", json={"connection": "studio", "run": "1", "notes": {"7": [1]}}))
    ok(project.put("allowance", json={"images": 5000}))
    ok(http.post("/tokens", json={"role": "annotator", "annotator": "ann", "project": "colours"}))
    routes = f"studies/{study['id']}", "webhooks", "connections/notes?connection=studio", "allowance", "annotators"
    asked = get("/tokens", *(f"/projects/colours/{route}" for route in routes))
    return asked + [{"path": path, "token": ANNOTATOR_TOKEN} for path in ("/whoami", "/projects/tags", "/tokens")]


def fill(server, revision):
    with ExitStack() as stack:
        makers = [colours, supplied] + ([tags, audited, particles] if revision >= "0010" else [])
        projects = {make: stack.enter_context(server.client(make.__name__)) for make in makers}
        asked = [question for make, project in projects.items() for question in make(project)]
        return asked + (around(projects[colours], stack.enter_context(server.http())) if revision >= "0010" else [])


def write(folder, code):
    data, variables = folder / "data", with_palette(folder / "site", code)
    options = "serve", "--data", data, "--cache", folder / "cache"
    with Process(*options, **variables) as server:
        with closing(sqlite3.connect(data / "whichnext.db")) as database:
            (revision,) = database.execute("SELECT version_num FROM alembic_version").fetchone()
        questions = fill(server, revision)
        server.stop()
    if revision >= "0010":  # so that no generated secret has to be written down
        with closing(sqlite3.connect(data / "whichnext.db")) as database, database:
            database.execute("UPDATE tokens SET digest = ?", [hashlib.sha256(ANNOTATOR_TOKEN.encode()).hexdigest()])
    with Process(*options, **variables) as server, server.http() as http:
        answered = [{**question, "answer": archive.ask(http, question)} for question in questions]
        server.stop()
    refused = [one["path"] for one in answered if "token" not in one and list(one["answer"]) == ["status"]]
    assert not refused, refused
    (folder / archive.ANSWERS).write_text(json.dumps(answered))
    if revision >= "0010":
        run("backup", folder / "backup", "--data", data, **variables).check_returncode()
    return pack(folder, revision)


def pack(folder, revision):
    kept = [folder / archive.ANSWERS, folder / "data" / "whichnext.db", *folder.glob("data/store/**/*")]
    with tarfile.open(target := archive.FOLDER / f"{revision}{archive.SUFFIX}", "w:xz") as packed:
        for path in filter(Path.is_file, [*kept, *folder.glob("backup/**/*")]):
            assert not any(text.encode() in path.read_bytes() for text in (str(folder), TOKEN)), path
            entry = tarfile.TarInfo(path.relative_to(folder).as_posix())
            entry.size = path.stat().st_size
            with path.open("rb") as file:
                packed.addfile(entry, file)
    return target


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--code", type=Path)
    with tempfile.TemporaryDirectory() as scratch:
        print(write(Path(scratch), parser.parse_args().code))
