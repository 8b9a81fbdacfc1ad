"""The detectors: YOLO files of each layout, real exports, and DETR against transformers."""

import csv
import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from sklearn.datasets import load_sample_images

from tests.support import deployment, yolo
from tests.support.files import write
from tests.support.palette import encoded, pictures
from whichnext.services.feature_extraction.objects import kind
from whichnext.services.feature_extraction.objects.yolo import Yolo, letterbox
from whichnext.services.feature_extraction.service import FeatureExtractionService
from whichnext.services.feature_extraction.vit.checkpoint import Checkpoint
from whichnext.services.feature_extraction.vit.weights import CHECKPOINT, Weights
from whichnext.shared.contracts.extraction import EmbedRequest, EncoderChoice, Framing
from whichnext.shared.errors import Invalid, Unavailable
from whichnext.shared.store import Store

EXPORTS = Path(__file__).parent.parent / "build" / "yolo"
TEMPLE, FLOWER = (Image.fromarray(pixels) for pixels in load_sample_images().images)
BOX = [16, 16, 8, 8]
CANDIDATES = np.transpose([[*BOX, 0.9, 0.1, 0], [*BOX, 0.3, 0.25, 0]])
FINAL = [[*BOX, 0.9, 0], [*BOX, 0.3, 0], [*BOX, 0.25, 1], [0] * 6, [0, 0, 0, 0, 0, -1]]


def opened(model, side=None, names=None):
    return Yolo(model if isinstance(model, bytes) else model.SerializeToString(), "some.onnx", side, names)


@pytest.mark.parametrize(
    "model",
    [
        yolo.fixed(CANDIDATES, end2end=False, args={"nms": False}),
        yolo.fixed(CANDIDATES, shape=("batch", 3, "height", "width"), imgsz=[64, 96]),
        yolo.fixed(CANDIDATES, shape=(2, 1, 32, 32), kind=TensorProto.FLOAT16),
        yolo.fixed(FINAL, end2end=True),
        yolo.fixed(FINAL, end2end=False, args={"nms": True}),
        yolo.fixed(FINAL),
        yolo.fixed([[*BOX, 1, 0.9, 0.1, 0], [*BOX, 0.5, 0.2, 0.5, 0]]),
    ],
    ids=["raw", "dynamic", "grey-half-batch", "end-to-end", "nms", "final-unmarked", "objectness"],
)
def test_each_layout_gives_the_best_score_of_each_class(model):
    detector = opened(model)
    assert detector.info.views[0].objects == yolo.NAMES
    np.testing.assert_allclose(detector.encode(TEMPLE), [0.9, 0.25, 0])


def test_metadata_decides_between_layouts_of_the_same_shape():
    output = np.zeros((6, 6))
    output[0, 4:], output[4, 0] = (0.75, 1), 0.5
    assert opened(yolo.fixed(output, ["a", "b"], end2end=True)).encode(TEMPLE).tolist() == [0, 0.75]
    assert opened(yolo.fixed(output, ["a", "b"], end2end=False)).encode(TEMPLE).tolist() == [0.5, 0]


def test_a_picture_is_fitted_centred_and_padded():
    expected = np.full((3, 8, 8), 114 / 255)
    expected[:, 2:5] = np.reshape([1, 0, 0], (3, 1, 1))
    np.testing.assert_allclose(letterbox(Image.new("RGB", (16, 6), "red"), 8, 8), expected, rtol=1e-6)
    assert letterbox(Image.new("L", (1, 5000)), 8, 8)[0, 0].tolist().count(0) == 1


def external_data(nested):
    tensor = numpy_helper.from_array(np.zeros((1, 7, 2), np.float32), "boxes")
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="weights.bin")
    model = yolo.fixed(CANDIDATES)
    model.graph.ClearField("initializer")
    if nested:
        model.graph.node.insert(0, helper.make_node("Constant", [], ["boxes"], value=tensor))
    else:
        model.graph.initializer.append(tensor)
    return model


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (b"", "cannot load"),
        (yolo.colour_detector()[:200], "cut short"),
        (b"PK\x03\x04 a torch checkpoint", "not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (external_data(nested=False), "other files"),
        (external_data(nested=True), "other files"),
        (yolo.fixed(CANDIDATES, None), "option `names`"),
        (yolo.fixed(CANDIDATES, args="{'nms': open"), "`args` in its metadata"),
        (yolo.fixed(CANDIDATES, ["one"]), "no layout of 1 classes"),
        (yolo.fixed(CANDIDATES * 9), "between 0 and 1"),
        (yolo.fixed([[*BOX, 0.5, 3]], end2end=True), "not among its 3 names"),
        (yolo.fixed(CANDIDATES, task="segment"), "'segment'"),
        (yolo.fixed(CANDIDATES, shape=(1, 32, 32, 3)), "its input has the shape"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_is_refused_with_its_cause(model, cause):
    with pytest.raises(Invalid, match=f"some.onnx cannot be used as a detector: .*{re.escape(cause)}"):
        opened(model)


def test_names_and_side_can_be_given_and_change_the_identity():
    model = yolo.fixed(CANDIDATES, shape=(1, 3, "height", "width"))
    variants = [opened(model), opened(model, side=64), opened(model, names=["x", "y", "z"])]
    assert len({detector.info.identity for detector in variants}) == 3
    assert variants[2].info.views[0].objects == ["x", "y", "z"]
    with pytest.raises(Invalid, match="fixed at 32 x 32"):
        opened(yolo.colour_detector(), side=64)


@pytest.mark.parametrize(("name", "size"), [("raw", "640x640"), ("dynamic", "320x256"), ("end-to-end", "640x640")])
def test_real_exports_are_read(name, size):
    if not (EXPORTS / "done").exists():
        pytest.skip("needs the files that .ci/make-yolo-exports writes")
    detector = opened((EXPORTS / f"{name}.onnx").read_bytes())
    assert detector.info.identity.endswith(size)
    assert detector.info.views[0].objects == [str(index) for index in range(80)]
    # Random weights find nothing. A box's coordinate or class, taken for a score, would be far larger.
    assert 0 < detector.encode(TEMPLE).max() < 0.01
    with pytest.raises(Invalid, match="'classify'"):
        opened((EXPORTS / "classifier.onnx").read_bytes())


def test_tiles_raise_the_scores_of_small_objects_and_add_no_view(tmp_path):
    service = FeatureExtractionService(Store(tmp_path), tmp_path, write(tmp_path, {"a.onnx": yolo.colour_detector()}))
    image = Image.new("RGB", (320, 320))
    image.paste("red", (0, 0, 40, 40))

    def scores(**framing):
        choice = EncoderChoice(name="objects", options={"detector": "a.onnx"}, framing=Framing(**framing))
        return service.embed(EmbedRequest(encoder=choice, images=[encoded(image)])).vectors[0]

    assert scores().tolist() == [0.25, 0, 0]
    assert scores(tiles=(4, 4)).round().tolist() == [1, 0, 0]


def test_a_file_among_the_weights_is_found_there_and_followed(tmp_path):
    weights = write(tmp_path / "weights", {"a.onnx": yolo.colour_detector(), "../b.onnx": yolo.colour_detector()})
    service = FeatureExtractionService(Store(tmp_path), tmp_path, weights)
    paths = ["a.onnx", str(weights / "a.onnx"), "../b.onnx", str(tmp_path / "b.onnx")]
    choices = [EncoderChoice(name="objects", options={"detector": path}) for path in paths]
    assert [bool(service.needs(choice).files) for choice in choices] == [False, False, True, True]
    before = service.describe(choices[0]).identity
    write(weights, {"a.onnx": yolo.colour_detector(["sofa", "screen", "van"])})
    assert service.describe(choices[0]).identity != before


def test_embed_takes_a_detector_from_anywhere(tmp_path):
    folder = write(tmp_path, {**pictures(1), "detector.onnx": yolo.colour_detector()})
    option, out = f"detector={folder / 'detector.onnx'}", tmp_path / "vectors.npz"
    deployment.run("embed", folder, "--out", out, "--encoder", "objects", "--encoder-option", option)
    assert np.load(out)["vectors"].argmax(axis=1).tolist() == [2, 1, 0]  # blue, green, red


def test_simulate_takes_a_detector_from_anywhere_and_pictures_that_show_nothing(tmp_path):
    blank = {f"nothing/{side}.png": encoded(Image.new("RGB", (side, side))) for side in range(8, 16)}
    folder = write(tmp_path / "images", {**pictures(8), **blank, "detector.onnx": yolo.colour_detector()})
    places = [folder, "--cache", tmp_path, "--out", tmp_path, "--encoder-option", f"detector={folder}/detector.onnx"]
    options = "--encoder objects --learner mlp --strategy margin --seeds 1 --budget 20"
    done = deployment.run("simulate", *places, *options.split())
    assert done.returncode == 0, done.stderr
    *_, last = csv.DictReader((tmp_path / "curves.csv").read_text().splitlines())
    assert float(last["accuracy"]) == 1


def test_the_missing_extra_is_named(tmp_path):
    site = write(tmp_path / "site", {"sitecustomize.py": b"import sys; sys.modules['torch'] = None"})
    path = os.pathsep.join([str(site), *sys.path])
    done = deployment.run(
        "embed", write(tmp_path, pictures(1)), "--out", tmp_path / "x.npz", "--encoder", "objects", PYTHONPATH=path
    )
    assert "Install whichnext[torch]" in done.stderr


def test_detr_agrees_with_transformers(tmp_path):
    torch = pytest.importorskip("torch", reason="needs torch")
    transformers = pytest.importorskip("transformers", reason="needs the `peers` dependency group")
    from safetensors.torch import load_file

    from whichnext.services.feature_extraction.objects import detr

    try:
        checkpoint = Weights(None, tmp_path).file(kind.DETR, CHECKPOINT)
    except Unavailable as error:
        pytest.skip(str(error))
    # The published configuration names a timm backbone; transformers' own ResNet is the same under other names.
    renamed = {
        r"conv_encoder\.": "",
        r"model\.conv1": "model.embedder.embedder.convolution",
        r"model\.bn1": "model.embedder.embedder.normalization",
        r"layer(\d)\.": lambda found: f"encoder.stages.{int(found[1]) - 1}.layers.",
        r"conv(\d)": lambda found: f"layer.{int(found[1]) - 1}.convolution",
        r"bn(\d)": lambda found: f"layer.{int(found[1]) - 1}.normalization",
        r"downsample\.0": "shortcut.convolution",
        r"downsample\.1": "shortcut.normalization",
        "out_proj": "o_proj",
        r"\.fc": ".mlp.fc",
    }
    tensors = {name: tensor for name, tensor in load_file(checkpoint).items() if "num_batches" not in name}
    for old, new in renamed.items():
        tensors = {re.sub(old, new, name): tensor for name, tensor in tensors.items()}
    backbone = transformers.ResNetConfig(out_features=["stage4"])
    model = transformers.DetrForObjectDetection(transformers.DetrConfig(backbone_config=backbone, num_labels=91))
    model.load_state_dict(tensors)
    pixels = detr.network_input(FLOWER, 256)
    with torch.inference_mode():
        expected = model.eval()(torch.from_numpy(pixels).permute(2, 0, 1)[None]).logits[0].softmax(dim=1).numpy()
    found = detr.Network(Checkpoint(checkpoint), torch.float32).probabilities(pixels)
    np.testing.assert_allclose(found, expected, atol=1e-3)

    request = EmbedRequest(encoder=EncoderChoice(name="objects", options={"side": 256}), images=[encoded(FLOWER)])
    reply = FeatureExtractionService(Store(tmp_path), tmp_path).embed(request)
    scores = dict(zip(reply.encoder.views[0].objects, reply.vectors[0], strict=True))
    assert len(scores) == 80
    for name, index in {"person": 1, "potted plant": 64, "vase": 86, "toothbrush": 90}.items():
        assert scores[name] == pytest.approx(expected[:, index].max(), abs=0.1)
    assert max(scores.values()) == pytest.approx(expected[:, :-1].max(), abs=0.1)
