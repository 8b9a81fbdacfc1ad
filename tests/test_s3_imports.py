"""Imports and predictions from S3."""

import io
import os
import socket
import uuid
import zipfile

import pytest
from fastapi import Response

from tests.support.client import ok, refusal, until
from tests.support.deployment import Deployment, Process, serving
from tests.support.files import bad_among_good
from tests.support.palette import picture, pictures
from whichnext.services.coordinator.access.roots import Roots
from whichnext.services.coordinator.images import folder_listing, places
from whichnext.shared.errors import BadImage, Invalid, Unavailable
from whichnext.shared.s3 import S3Path, side_by_side


@pytest.fixture(scope="module")
def root(s3):
    return S3Path.parse(s3.url())


@pytest.fixture(scope="module")
def deployment(root, tmp_path_factory):
    """Its store lies below its allowed root."""
    with Deployment(tmp_path_factory.mktemp("s3"), allow_root=(f"{root}/",), store_url=f"{root}/store") as running:
        yield running


@pytest.fixture
def prefix(root):
    return root / uuid.uuid4().hex


def write(prefix, files):
    side_by_side(lambda name: (prefix / name).write_bytes(files[name]), list(files))


def test_a_prefix_is_imported_in_place_as_a_folder_would_be(project, prefix, deployment):
    odd = "deep/ü 猫 %20+#?.JPG"
    strays = {".hidden.png": picture("red"), ".git/x.png": picture("red"), "notes.txt": b"hi", "LICENSE": b"text"}
    write(prefix, {**bad_among_good(), **strays, odd: picture("green", 1, "JPEG"), "bare": picture("red")})
    write(S3Path.parse(f"{prefix}-sibling"), {"other.png": picture("red")})
    before = list(prefix.walk())
    job = project.import_files(source=str(prefix))
    assert (job["state"], job["done"], job["total"], job["passed_over"], job["failed"]) == ("done", 7, 7, 4, 3)
    assert sorted(project.vectors()) == ["bare", "blue.png", odd, "red.png"]
    url = next(item["url"] for item in project.images() if item["id"] == odd)
    assert project.get(url).content == picture("green", 1, "JPEG")
    assert deployment.stored_files(project, "images") == []
    ok(project.delete("images/red.png"))
    assert list(prefix.walk()) == before


def test_a_repeat_reads_only_what_is_new_or_changed(project, prefix, monkeypatch):
    red, blue = picture("red", kind="BMP"), picture("blue", kind="BMP")
    assert len(red) == len(blue)
    write(prefix, {**pictures(3), "bare": picture("red"), "changed.bmp": red})
    project.import_files(source=str(prefix))
    write(prefix, {"new.png": picture("green", 99), "changed.bmp": blue})
    refusal(project.get(next(item["url"] for item in project.images() if item["id"] == "changed.bmp")), 410)
    read = set()
    for name in ("open", "read_bytes"):
        real = getattr(S3Path, name)
        monkeypatch.setattr(S3Path, name, lambda path, *more, real=real: (read.add(path), real(path, *more))[1])
    assert project.import_files(source=str(prefix), replace=True)["added"] == 2
    assert project.import_files(items=[{"id": "red/0.png", "source": f"{prefix}/red/0.png"}])["added"] == 0
    assert {path.name for path in read if path.is_relative_to(prefix)} == {"new.png", "changed.bmp"}


def test_a_copy_outlives_its_object(project, prefix):
    write(prefix, {"a.png": picture("red", 1)})
    project.import_files(source=str(prefix), copy=True)
    prefix.delete(["a.png"])
    assert project.get(project.images()[0]["url"]).content == picture("red", 1)


def test_items_and_sources_fail_one_by_one(project, prefix, s3):
    write(prefix, pictures(8))
    project.import_files(source=str(prefix), labels_from_folders=True)
    assert len(project.labels()) == 24
    sources = {"good": f"{prefix}/red/1.png", "gone": f"{prefix}/gone.png", "outside": f"{s3.url()}/a.png"}
    job = project.import_files(items=[{"id": name, "source": source} for name, source in sources.items()])
    assert (job["added"], sorted(error["id"] for error in job["errors"])) == (1, ["gone", "outside"])
    predicted = project.predict(sources=[*sources.values(), *(f"{prefix}/{name}" for name in pictures(8))])
    assert [item.get("label") for item in predicted] == ["red", None, None, *(n.split("/")[0] for n in pictures(8))]


def test_an_export_that_was_unpacked_there_keeps_its_class_names(deployment, prefix):
    first, second = deployment.project(classes=["a/b", "c"]), deployment.project()
    first.upload({"one.png": picture("red"), "two.png": picture("blue")})
    first.label({"one.png": "a/b", "two.png": "c"})
    archive = zipfile.ZipFile(io.BytesIO(first.get("export", params={"format": "folders"}).content))
    write(prefix, {name: archive.read(name) for name in archive.namelist()})
    second.import_files(source=str(prefix), labels_from_folders=True)
    assert sorted(second.labels().values()) == ["a/b", "c"]


def test_a_root_ends_at_a_slash_and_the_store_stays_private(project, deployment, root):
    project.upload({"secret.png": picture("green", 1234)})
    stored = f"{root}/store/{deployment.stored_files(project, 'images')[0]}"
    for source in (f"{root}-sibling", f"s3://{root.bucket}", f"s3://{root.bucket}2/{root.key}", f"{root}/store"):
        assert "--allow-root" in refusal(project.post("imports", json={"source": source}), 403)
    for source in (f"{root}/a/../../b", f"{root}//store", "s3://key:secret@bucket/a", f"{root}/nothing"):
        refusal(project.post("imports", json={"source": source}), 422)
    assert "--allow-root" in project.predict(sources=[stored])[0]["error"]
    other = deployment.project()
    other.import_files(source=str(root))
    assert not [item for item in other.images() if item["id"].startswith("store/")]
    assert "store" not in [
        one.name for one in folder_listing.inside(deployment.coordinator.backend.roots, str(root)).folders
    ]


def test_a_listing_sees_past_a_large_folder(prefix, monkeypatch):
    monkeypatch.setattr(folder_listing, "_PAGE", 3)
    monkeypatch.setattr(folder_listing, "_ENTRIES", 9)
    write(prefix, dict.fromkeys([*(f"a/{n}.png" for n in range(20)), "b.png", "c/d/e.png"], b"1"))
    listed = folder_listing.inside(Roots([str(prefix)], []), str(prefix))
    assert ([one.name for one in listed.folders], listed.images, listed.parent) == (["a", "c"], 1, None)


def test_wrong_credentials_are_no_fault_of_an_image(prefix, monkeypatch):
    write(prefix, {"a.png": picture("red")})
    with pytest.raises(BadImage):
        places.read_image(prefix / "gone.png")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(Unavailable, match="credentials"):
        places.read_image(prefix / "a.png")


def test_the_variable_takes_prefixes_beside_folders(prefix, tmp_path):
    (folder := tmp_path.resolve() / "my images").mkdir()
    variables = {"WHICHNEXT_ALLOW_ROOT": f"{prefix}{os.pathsep}{folder}", "WHICHNEXT_DATA": tmp_path / "data"}
    with Process("serve", "--encoder", "external", **variables) as server, server.client() as client:
        listed = ok(client.get(f"{server.url}/folders"))["folders"]
    assert [one["path"] for one in listed] == [str(prefix), str(folder)]


def test_labels_are_accepted_while_s3_is_down(project, monkeypatch):
    project.upload(pictures(2))
    with socket.socket() as unheard, monkeypatch.context() as down:
        unheard.bind(("127.0.0.1", 0))
        down.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{unheard.getsockname()[1]}")
        project.label(["red/0.png", "blue/0.png"])
        assert "S3" in refusal(project.post("images", files=[("files", ("a.png", picture("red")))]), 503)
    assert len(project.labels()) == 2
    until(lambda: project.post("next-batch", json={"n": 2}).is_success)


def test_a_key_that_is_no_path_is_named(s3, monkeypatch):
    """SeaweedFS cannot hold such a key, and Amazon's S3 can."""
    entry = "<Key>a/b//c.png</Key><Size>1</Size><LastModified>2026-01-01T00:00:00.000Z</LastModified>"
    listing = Response(f"<ListBucketResult><Contents>{entry}</Contents></ListBucketResult>")
    with serving(listing) as url, monkeypatch.context() as other, pytest.raises(Invalid, match=r"b//c\.png"):
        other.setenv("AWS_ENDPOINT_URL", url)
        list(S3Path("bucket", "a").walk())
