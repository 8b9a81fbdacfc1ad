"""Weights and compiled graphs that are damaged, cut short, or find no room: a clear error, and the next try works."""

import hashlib
import os
import shutil
import subprocess
import sys
import zlib
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse
from safetensors.numpy import load_file, save_file

from tests.support.deployment import serving
from tests.support.disk import mounted
from tests.test_encoders import FLOWER, embed, encoded
from whichnext.services.feature_extraction.service import FeatureExtractionService
from whichnext.shared.contracts.extraction import EncoderChoice, NamesRequest
from whichnext.shared.errors import DiskFull, Unavailable
from whichnext.shared.store import Store

CONTENT = np.random.default_rng(0).bytes(300_000)
REVISION = "a" * 40
# The hub's client reads its settings on import, so it gets a process of its own, which tries once for each line.
DOWNLOADER = f"""
import sys, time, pathlib
from whichnext.services.feature_extraction.vit.weights import Source, Weights
from whichnext.shared.errors import Unavailable
time.sleep = lambda _: None
source = Source("tiny", "some/tiny", "{REVISION}", "", {{"weights": "{zlib.crc32(CONTENT):08x}"}})
for _ in sys.stdin:
    try:
        print(Weights(None, pathlib.Path(sys.argv[1])).file(source, "weights"), flush=True)
    except Unavailable as error:
        print(error, flush=True)
"""


class Hub:
    def __init__(self):
        self.app, self.sends, self.downloads = FastAPI(), CONTENT, 0
        self.app.add_api_route(f"/some/tiny/resolve/{REVISION}/weights", self.file, methods=["GET", "HEAD"])

    def file(self, request: Request):
        start = int(request.headers.get("range", "bytes=0-")[6:].partition("-")[0])
        etag = f'"{hashlib.sha256(CONTENT).hexdigest()}"'
        headers = {"x-repo-commit": REVISION, "etag": etag, "content-length": str(len(CONTENT) - start)}
        if request.method == "HEAD":
            return Response(headers=headers)
        self.downloads += 1
        if start:
            headers["content-range"] = f"bytes {start}-{len(CONTENT) - 1}/{len(CONTENT)}"
        return StreamingResponse(iter([self.sends[start:]]), 206 if start else 200, headers)


@pytest.fixture
def hub():
    with serving((mock := Hub()).app) as mock.url:
        yield mock


@contextmanager
def downloader(hub, home, cache):
    """Gives what to call for the file's path, or the error."""
    others = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    variables = {**others, "HF_ENDPOINT": hub.url, "HF_HOME": str(home), "HF_HUB_DISABLE_TELEMETRY": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", DOWNLOADER, cache], env=variables, **pipes) as process:

        def download():
            print(file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        yield download


def flipped(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


def test_a_broken_download_is_named_and_a_damaged_copy_is_downloaded_again(hub, tmp_path):
    with downloader(hub, tmp_path / "hub", tmp_path / "cache") as download:
        hub.sends = CONTENT[:100_000]
        assert "Could not download weights of some/tiny" in download()
        hub.sends = flipped(CONTENT)
        assert "arrived damaged" in download()
        hub.sends = CONTENT
        path = Path(download())
        assert path.read_bytes() == CONTENT
        for damaged in (CONTENT[:1000], flipped(CONTENT)):
            path.write_bytes(damaged)
            hub.sends = b""
            assert f"{path} is damaged. Could not download" in download()
            hub.sends = CONTENT
            assert Path(download()).read_bytes() == CONTENT
        before = hub.downloads
        assert (download(), hub.downloads) == (str(path), before)


def test_a_download_onto_a_full_disk_works_once_there_is_room(hub, tmp_path):
    with mounted(tmp_path / "disk") as disk, downloader(hub, disk.folder / "hub", disk.folder / "cache") as download:
        with disk.full(spare=100_000):
            assert "is full. Free some space" in download()
        assert Path(download()).read_bytes() == CONTENT


def test_compiling_onto_a_full_disk_gives_its_room_back_and_works_once_there_is_more(dinov2_weights, tmp_path):
    with mounted(tmp_path / "disk") as disk:
        service = FeatureExtractionService(Store(tmp_path), disk.folder)
        with pytest.raises(DiskFull, match="the cache"):
            service.describe(EncoderChoice(name="dinov2-small"))
        assert shutil.disk_usage(disk.folder).used < 100_000
        subprocess.run(["mount", "-o", "remount,size=200m", disk.folder], check=True)
        assert service.describe(EncoderChoice(name="dinov2-small")).identity.endswith(".int8")


def test_a_damaged_graph_is_compiled_again_and_gives_the_same_vector(dinov2_weights, tmp_path):
    def vector():
        return embed(FeatureExtractionService(Store(tmp_path), tmp_path), "dinov2-small", [encoded(FLOWER)])

    expected = vector()
    for name, damage in (("weights.bin", flipped), ("graph.onnx", flipped), ("compiled.json", lambda data: data[:9])):
        whole = (path := next(tmp_path.rglob(name))).read_bytes()
        path.write_bytes(damage(whole))
        assert np.array_equal(vector(), expected)
        assert path.read_bytes() == whole


def test_weights_that_give_nan_get_no_identity_for_a_pool_to_move_to(dinov2_weights, tmp_path):
    tensors = load_file(dinov2_weights / "model.safetensors")
    tensors["encoder.layer.5.mlp.fc1.weight"][0, 0] = np.nan
    save_file(tensors, tmp_path / "model.safetensors")
    with pytest.raises(Unavailable, match="damaged"):
        FeatureExtractionService(Store(tmp_path), tmp_path, tmp_path).describe(EncoderChoice(name="dinov2-small"))


def test_a_cut_tokenizer_is_named_and_a_whole_one_then_serves(siglip2_weights, cache, tmp_path):
    (tmp_path / "model.safetensors").symlink_to(siglip2_weights / "model.safetensors")
    whole, service = (
        (siglip2_weights / "tokenizer.model").read_bytes(),
        FeatureExtractionService(Store(cache), cache, tmp_path),
    )
    request = NamesRequest(encoder=EncoderChoice(name="siglip2-base"), names=["cat"])
    for length in (0, 1_000_000):
        (tmp_path / "tokenizer.model").write_bytes(whole[:length])
        with pytest.raises(Unavailable, match=r"tokenizer\.model is damaged"):
            service.embed_names(request)
    (tmp_path / "tokenizer.model").write_bytes(whole)
    assert service.embed_names(request).vectors.shape == (1, 768)
