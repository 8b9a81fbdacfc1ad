"""Folder imports."""

import os
import sys

import httpx
import pytest

from tests.support.client import ok, refusal
from tests.support.files import bad_among_good, write
from tests.support.palette import PALETTE, picture, pictures
from whichnext.shared import folders


def test_a_folder_is_imported_in_place_with_its_strays_counted(project, folder, deployment):
    strays = {".hidden.png": picture("red"), ".git/x.png": picture("red"), "notes.txt": b"hi", "LICENSE": b"text"}
    write(
        folder, {**bad_among_good(), **strays, "deep/ü 猫.JPG": picture("green", kind="JPEG"), "bare": picture("red")}
    )
    job = project.import_files(source=str(folder), id_prefix="set/")
    assert (job["state"], job["done"], job["total"], job["passed_over"], job["failed"]) == ("done", 7, 7, 4, 3)
    assert sorted(error["id"] for error in job["errors"]) == ["set/empty.jpg", "set/half.jpg", "set/vast.png"]
    assert sorted(project.vectors()) == ["set/bare", "set/blue.png", "set/deep/ü 猫.JPG", "set/red.png"]
    assert all(item["error"] for item in project.images(state="failed"))
    assert deployment.stored_files(project, "images") == []
    assert [item["id"] for item in ok(project.get("imports"))["items"]] == [job["id"]]


def test_a_repeat_reads_only_what_is_new_or_changed(project, folder, monkeypatch):
    write(folder, {**pictures(3), "broken.png": b"no"})
    project.import_files(source=str(folder))
    project.label(["red/0.png"])
    write(folder, {"new.png": picture("red"), "broken.png": picture("red"), "red/0.png": picture("blue")})
    os.utime(folder / "red/0.png", (1, 1))
    read, original = set(), folders.read_image_file
    monkeypatch.setattr(folders, "read_image_file", lambda path: read.add(path.name) or original(path))
    job = project.import_files(source=str(folder))
    assert (read, job["added"]) == ({"new.png", "broken.png", "0.png"}, 2)
    assert [error["id"] for error in job["errors"]] == ["red/0.png"]
    url = project.images(state="labeled")[0]["url"]
    assert "changed" in refusal(httpx.get(url), 410), "another picture is never shown under the old id"
    assert project.import_files(source=str(folder), replace=True)["errors"] == []
    assert httpx.get(url).content == (folder / "red/0.png").read_bytes()


def test_imports_repeated_midway_make_no_duplicates(project, folder, deployment):
    write(folder, pictures(20))
    PALETTE.open.clear()
    try:
        started = [project.post("imports", json={"source": str(folder)}) for _ in range(2)]
        assert [response.status_code for response in started] == [202, 202]
        assert ok(deployment.http.get(f"/jobs/{started[0].json()['id']}"))["state"] in ("queued", "running")
        ok(httpx.get(f"{deployment.url}/healthz"))
    finally:
        PALETTE.open.set()
    assert [project.finished(response.json())["done"] for response in started] == [60, 60]
    assert project.counts()["images"] == project.counts()["embedded"] == 60


def test_a_copy_outlives_its_original(project, folder):
    write(folder, {"a.png": (data := picture("red"))})
    project.import_files(source=str(folder), copy=True)
    (folder / "a.png").unlink()
    assert httpx.get(project.images()[0]["url"]).content == data


def test_listed_items_fail_one_by_one(project, folder, tmp_path):
    write(folder, {"a.png": picture("red")})
    write(tmp_path, {"secret.png": picture("red")})
    sources = {"good": folder / "a.png", "gone": folder / "b.png", "outside": tmp_path / "secret.png", "folder": folder}
    job = project.import_files(items=[{"id": name, "source": str(path)} for name, path in sources.items()])
    assert (sorted(error["id"] for error in job["errors"]), list(project.vectors())) == (
        ["folder", "gone", "outside"],
        ["good"],
    )
    predicted = project.predict(sources=[str(path) for path in sources.values()])
    assert [item.get("label") for item in predicted] == ["red", None, None, None]


def test_nothing_outside_the_roots_is_read_and_no_url_is_fetched(project, folder, tmp_path, deployment):
    for source in (tmp_path, tmp_path / "absent", folder / ".." / "..", f"{deployment.root}-sibling"):
        assert "--allow-root" in refusal(project.post("imports", json={"source": str(source)}), 403)
    for source in (f"{deployment.url}/healthz", folder.as_uri(), "gs://bucket/prefix"):
        assert "never fetched" in refusal(project.post("imports", json={"source": source}), 422)
        assert "never fetched" in project.predict(sources=[source])[0]["error"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs links, pipes and file names that are not Unicode")
def test_links_pipes_and_broken_names(project, folder, tmp_path):
    write(folder, {"real/a.png": picture("red"), os.fsdecode(b"caf\xe9.png"): picture("red")})
    write(tmp_path, {"secret.png": picture("blue")})
    for name, target in {
        "inside.png": folder / "real/a.png",
        "out.png": tmp_path / "secret.png",
        "out": tmp_path,
        "loop": folder,
    }.items():
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "pipe.png")
    job = project.import_files(source=str(folder))
    assert sorted(project.vectors()) == ["inside.png", "real/a.png"]
    assert sorted(error["id"] for error in job["errors"]) == ["caf\ufffd.png", "out", "out.png", "pipe.png"]
    (folder / "real/a.png").unlink()
    (folder / "real/a.png").symlink_to(tmp_path / "secret.png")
    assert [httpx.get(item["url"]).status_code for item in project.images()] == [410, 410]
