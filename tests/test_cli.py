"""The commands, as processes."""

import csv
import io
import shutil
import stat
import subprocess
import sys
from contextlib import ExitStack

import httpx
import numpy as np
import pytest

from tests.support.client import ok, until
from tests.support.deployment import WORKERS, Process, run
from tests.support.files import bad_among_good, write
from tests.support.palette import blobs, picture, pictures, truth


@pytest.fixture
def small(dinov2_weights, cache):
    return {"WHICHNEXT_ENCODER": "dinov2-small", "WHICHNEXT_CACHE": cache}


def rows(result):
    return {row["id"].rpartition("/")[2]: row for row in csv.DictReader(io.StringIO(result.stdout))}


def test_the_main_job(tmp_path, small):
    folder, data = write(tmp_path / "photos", files := pictures(6)), tmp_path / "photos" / "data"
    new = write(tmp_path / "new", bad_among_good())
    with (
        Process("serve", folder, "--classes", "red, green,blue", "--data", data, "--watch", **small) as server,
        server.client() as project,
    ):
        until(lambda: project.counts()["embedded"] == 18)
        project.label(project.ids(9))
        assert project.accuracy(list(files)) == 1
        project.upload({"sent.png": picture("red")})
        through_server = run("predict", new, "--data", data)
        whole = picture("green")
        write(folder, {"late.png": whole[:40]})
        until(lambda: project.counts()["failed"])
        write(folder, {"late.png": whole})
        until(lambda: project.counts()["embedded"] == 20)
        assert (project.counts()["images"], project.counts()["failed"]) == (20, 0)
        ok(project.put("models/serving", json={"version": ok(project.get("models"))["serving"]}))
        server.process.terminate()
        assert server.process.wait(30) == (0 if sys.platform != "win32" else 1)
    for result in (through_server, run("predict", new, "--data", data, **small)):
        found = rows(result)
        assert (result.returncode, found["red.png"]["label"], found["blue.png"]["label"]) == (1, "red", "blue")
        assert "empty" in found["empty.jpg"]["error"]

    unrelated = run("serve", new, "--data", data, "--port", 0, **small)
    assert (unrelated.returncode, "--project" in unrelated.stderr) == (1, True)
    moved = shutil.move(folder, tmp_path / "moved")
    with Process("serve", moved, "--data", moved / "data", **small) as server, server.client() as project:
        assert project.finished(ok(project.get("imports"))["items"][0])["added"] == 0
        assert httpx.get(project.images()[0]["url"]).status_code == 200


def test_four_services_as_processes(tmp_path):
    shared = {"WHICHNEXT_STORE_URL": (tmp_path / "store").as_uri(), "WHICHNEXT_DATA": tmp_path / "data"}
    with ExitStack() as stack:
        for name in WORKERS:
            shared[f"WHICHNEXT_{name.upper().replace('-', '_')}_URL"] = stack.enter_context(
                Process("service", name, **shared)
            ).url
        server = stack.enter_context(
            Process("service", "coordinator", WHICHNEXT_DATABASE_URL=f"sqlite:///{tmp_path}/own.db", **shared)
        )
        project = stack.enter_context(server.client("p"))
        project.configure(classes=list("abc"), encoder="external")
        project.add(*blobs())
        project.label(project.ids(3))
        assert project.accuracy(blobs()[0]) > 0.9
        assert (
            "whichnext_training_seconds_count" in project.get(f"{shared['WHICHNEXT_MODEL_TRAINING_URL']}/metrics").text
        )
        assert "whichnext_training_seconds_count" not in project.get(f"{server.url}/metrics").text
    assert (tmp_path / "own.db").exists()


def test_embed(tmp_path, small):
    write(
        tmp_path / "in",
        {**bad_among_good(), "sub/copy.png": (same := picture("red")), "same.png": same, "notes.txt": b""},
    )
    result = run("embed", tmp_path / "in", "--out", tmp_path / "out.npz", **small)
    arrays = np.load(tmp_path / "out.npz")
    assert arrays["ids"].tolist() == ["blue.png", "red.png", "same.png", "sub/copy.png"]
    assert arrays["vectors"].shape == (4, 6 * 384)
    assert np.array_equal(*arrays["vectors"][2:])
    assert "half.jpg: The image is damaged" in result.stderr
    assert "3 files failed; 1 passed over" in result.stderr


def test_the_demo_serves_digits(tmp_path, small):
    with Process("serve", "--demo", "--data", tmp_path, **small) as server, server.client() as project:
        until(lambda: project.counts()["embedded"] >= 5)
        assert (len(project.ids(5)), project.status()["classes"][7], project.counts()["images"]) == (5, "seven", 600)


def test_without_weights_the_cause_is_reported_and_nothing_fails_for_good(tmp_path, dinov2_weights, small):
    folder, weights = write(tmp_path / "photos", pictures(1)), tmp_path / "weights"
    weights.mkdir()
    with (
        Process("serve", folder, "--data", tmp_path / "data", "--weights", weights, **small) as server,
        server.client() as project,
    ):
        assert "model.safetensors is missing" in until(lambda: project.status()["problem"])
        assert project.post("next-batch").status_code == 503
        shutil.copyfile(dinov2_weights / "model.safetensors", tmp_path / "copy")
        (tmp_path / "copy").replace(weights / "model.safetensors")
        until(lambda: project.counts()["embedded"] == 3)
        assert sorted(map(truth, project.ids(3))) == ["blue", "green", "red"]


def test_the_token_is_generated_once_and_kept_private(tmp_path):
    with Process("serve", "--data", tmp_path / "data", WHICHNEXT_TOKEN="") as server:
        token = run("token", "--data", tmp_path / "data", WHICHNEXT_TOKEN="").stdout.strip()
        assert (len(token) >= 32, server.url.startswith("http://127.0.0.1:")) == (True, True)
        ok(httpx.get(f"{server.url}/projects", headers={"Authorization": f"Bearer {token}"}))
    if sys.platform != "win32":
        assert [stat.S_IMODE((tmp_path / name).stat().st_mode) for name in ("data", "data/token")] == [0o700, 0o600]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["serve", "absent"], "does not exist"),
        (["serve", "--encoder", "resnet"], "siglip2-base"),
        (["serve", "--tiles", "many"], "tiles"),
        (["serve", "--watch"], "FOLDER"),
        (["predict", __file__, "--project", "absent"], "no project"),
        (["embed", "{tmp}", "--out", "{tmp}/x.npz"], "no images"),
    ],
)
def test_errors_are_plain(tmp_path, arguments, cause):
    result = run(*(part.format(tmp=tmp_path) for part in arguments), WHICHNEXT_DATA=tmp_path, WHICHNEXT_PORT=0)
    assert (result.returncode > 0, cause in result.stderr, "Traceback" in result.stderr) == (True, True, False)


def test_telemetry_is_off_before_anything_heavy_is_imported():
    probe = (
        "import os, sys; os.environ['ORT_DISABLE_TELEMETRY'] = '0'; import whichnext.cli.main;"
        "print(os.environ['ORT_DISABLE_TELEMETRY'], os.environ['HF_HUB_DISABLE_TELEMETRY'], 'numpy' in sys.modules);"
        "import whichnext.wiring; print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).split() == ["1", "1", "False", "False"]


def test_a_server_makes_room_for_the_files_that_it_maps():
    pytest.importorskip("resource", reason="Windows has no such limit")
    probe = (
        "import resource as r; from whichnext.cli import long_running;"
        "r.setrlimit(r.RLIMIT_NOFILE, (256, 1000)); long_running.prepare(); print(*r.getrlimit(r.RLIMIT_NOFILE))"
    )
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).split() == ["1000", "1000"]
