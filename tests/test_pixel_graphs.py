"""The exported graph sees the very pixels that the service sees, and so gives its probabilities."""

import io
import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

from tests.support.client import ok
from tests.support.deployment import Deployment
from tests.support.files import write
from tests.support.model_file import ModelFile
from tests.support.palette import encoded
from whichnext.services.feature_extraction.graphs import detectors, pixels
from whichnext.services.feature_extraction.objects.yolo import letterbox
from whichnext.shared import decoding
from whichnext.shared.graphs import Builder, declared

DOCS = Path(__file__).parent.parent / "docs" / "exchange.md"


@pytest.mark.parametrize("resample", [Image.Resampling.BILINEAR, Image.Resampling.BICUBIC])
def test_shrinking_and_resizing_equal_pillows_to_the_bit(resample):
    graph = Builder("test")
    picture = pixels.resized(pixels.shrunk(graph.value("pixels", np.uint8), 40), 24, resample)
    model = graph.model([declared("pixels", np.uint8, ["h", "w", 3])], {"out": picture}, [1, 24, 24, 3])
    session, random = onnxruntime.InferenceSession(model.SerializeToString()), np.random.default_rng(0)
    for size in [(1, 1), (24, 24), (24, 70), (7, 1000), (1000, 7), (160, 200), *random.integers(2, 330, (40, 2))]:
        noise = random.integers(0, 256, (*size, 3), np.uint8)
        expected = decoding.decode(encoded(Image.fromarray(noise), "BMP"), 40).resize((24, 24), resample)
        assert np.array_equal(session.run(None, {"pixels": noise})[0][0], expected), size


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_the_letterbox_is_within_one_grey_level_of_opencvs(mode):
    graph = Builder("test")
    boxed = detectors.letterbox(pixels.shrunk(graph.value("pixels", np.uint8), 999), len(mode), 32, 64)
    model = graph.model([declared("pixels", np.uint8, ["h", "w", 3])], {"out": boxed}, [1, len(mode), 32, 64])
    session, random = onnxruntime.InferenceSession(model.SerializeToString()), np.random.default_rng(0)
    for size in [(1, 1), (64, 128), (2, 900), *random.integers(2, 200, (40, 2))]:
        noise = random.integers(0, 256, (*size, 3), np.uint8)
        expected = letterbox(Image.fromarray(noise).convert(mode), 32, 64)
        assert np.abs(session.run(None, {"pixels": noise})[0][0] - expected).max() < 1.5 / 255, size


def photos():
    """Cuts of many sizes from two photos."""
    random = np.random.default_rng(0)
    for name, photo in zip(("pagoda", "flower"), load_sample_images().images, strict=True):
        for index, (y, x) in enumerate(random.integers(0, 200, (4, 2))):
            yield f"{name}/{index}.jpg", encoded(Image.fromarray(photo[y : 230 + 2 * y, x : 250 + x + y]), "JPEG")


@pytest.mark.parametrize(
    "settings",
    [
        {"encoder": "dinov2-small", "crop": [0.1, 0, 0.85, 0.9], "tiles": [2, 1]},
        {"encoder": "siglip2-base+dinov2-small"},
    ],
    ids=["crop and tiles", "fusion with names"],
)
@pytest.mark.usefixtures("dinov2_weights", "siglip2_weights")
def test_pixels_give_the_probabilities_of_predict(settings, tmp_path, cache, monkeypatch):
    files = dict(photos())
    with Deployment(tmp_path, split="crop" in settings, cache=cache) as deployment:
        project = deployment.project(classes=["pagoda", "flower", "dog"], **settings)
        project.upload(list(files.items())[:-1])
        project.label(["pagoda/0.jpg", "flower/0.jpg"])
        ok(project.post("models"))
        some = {name: files[name] for name in ("pagoda/1.jpg", "flower/3.jpg")}
        predictions = project.predict_files(some)
        for portable, tolerance in [(False, 1e-3), (True, 0.1)][: 1 if "crop" in settings else 2]:
            file = ModelFile(project, portable=portable)
            assert (file.domains == {""}) == portable
            for data, item in zip(some.values(), predictions, strict=True):
                assert file.gap([item], pixels=np.asarray(Image.open(io.BytesIO(data)))) < tolerance
        if "crop" in settings:
            large = encoded(Image.open(io.BytesIO(files["flower/3.jpg"])).resize((3600, 1800)), "JPEG")
            write(tmp_path, {"photo.jpg": large, "model.onnx": project.get("export/model").content})
            monkeypatch.chdir(tmp_path)
            exec(re.search(r"```python\n(.*?)```", DOCS.read_text(), re.DOTALL)[1], example := {})
            expected = project.predict_files({"photo.jpg": large})[0]["scores"].values()
            assert example["probabilities"][0] == pytest.approx(list(expected), abs=1e-3)
