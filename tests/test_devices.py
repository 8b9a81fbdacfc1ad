"""The paths that a GPU takes, run on the CPU, and backbones from transformers."""

import json
import shutil
import threading

import numpy as np
import pytest

from tests.support.client import ok, refusal
from tests.support.deployment import Deployment, run
from tests.support.palette import encoded, pictures
from tests.test_encoders import IMAGES, cosines
from whichnext.services.feature_extraction import device
from whichnext.services.feature_extraction.backbones.batching import Batcher
from whichnext.services.feature_extraction.device import Device
from whichnext.services.feature_extraction.service import FeatureExtractionService
from whichnext.shared.contracts.extraction import EmbedRequest, EncoderChoice, Framing, NamesRequest
from whichnext.shared.errors import Invalid, Unavailable
from whichnext.shared.store import Store

torch = pytest.importorskip("torch", reason="needs torch")
transformers = pytest.importorskip("transformers", reason="needs the `peers` dependency group")

FILES = [encoded(image) for image in IMAGES]
AS_A_GPU = Device(runtime="torch", batch=8, half=True)
TINY = {"hidden_size": 32, "num_hidden_layers": 4, "num_attention_heads": 2, "intermediate_size": 64}
VISION = {**TINY, "image_size": 32, "patch_size": 8}
without_a_card = pytest.mark.skipif(device.choose().kind == "cuda", reason="this machine has a GPU")


def embedded(cache, on, name, files=FILES, weights=None, **choice):
    service = FeatureExtractionService(Store(cache), cache, weights, on)
    return service.embed(EmbedRequest(encoder=EncoderChoice(name=name, **choice), images=files))


def least_cosine(first, second):
    ends = np.cumsum([view.size for view in first.encoder.views])[:-1]
    views = (np.split(reply.vectors.astype(np.float32), ends, axis=1) for reply in (first, second))
    return min(cosines(a, b).min() for a, b in zip(*views, strict=True))


def saved(folder, kind):
    torch.manual_seed(0)
    side = {"height": 32, "width": 32}
    processor = transformers.ViTImageProcessorPil(size=side, image_mean=[0.4, 0.5, 0.6], image_std=[0.2, 0.3, 0.4])
    if kind == "vit":  # a classifier's checkpoint has no pooler
        model = transformers.ViTForImageClassification(transformers.ViTConfig(**VISION))
    elif kind == "resnet":
        config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16, 16, 32, 64], depths=[1] * 4)
        model = transformers.ResNetForImageClassification(config)
    else:
        model = transformers.CLIPModel(transformers.CLIPConfig(vision_config=VISION, text_config=TINY))
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model.eval(), processor


def test_float_vectors_of_both_runtimes_are_interchangeable_and_int8_ones_are_not(cache, dinov2_weights):
    graph = embedded(cache, Device(), "dinov2-small", options={"precision": "float"})
    # Where there is a GPU, the last of these is on it.
    for on in (AS_A_GPU, device.choose(runtime="torch")):
        other = embedded(cache, on, "dinov2-small")
        assert other.encoder == graph.encoder
        assert least_cosine(graph, other) > 0.9999
    rounded = embedded(cache, Device(), "dinov2-small")
    assert not rounded.encoder.matches(graph.encoder)
    assert least_cosine(graph, rounded) < 0.999


def test_siglip_by_torch_has_the_graphs_views_and_reads_names(cache, siglip2_weights):
    service, choice = FeatureExtractionService(Store(cache), cache, None, AS_A_GPU), EncoderChoice(name="siglip2-base")
    by_torch = service.embed(EmbedRequest(encoder=choice, images=FILES[1:]))
    graph = embedded(cache, Device(), choice.name, FILES[1:], keep=by_torch.encoder.identity)
    assert graph.encoder == by_torch.encoder
    assert least_cosine(graph, by_torch) > 0.9999
    names = service.embed_names(NamesRequest(encoder=choice, names=["temple", "flower"])).vectors
    assert (by_torch.vectors[:, :768] @ names.T).argmax(axis=1).tolist() == [0, 1]


def test_a_pool_and_its_pinned_version_outlast_a_change_of_device(tmp_path, cache, dinov2_weights):
    files, probe = pictures(1), {"new.png": FILES[0]}
    with Deployment(tmp_path, cache=cache, device="cpu") as before:
        project = before.project("p", classes=["red", "green", "blue"], encoder="dinov2-small")
        project.upload(files)
        project.label(list(files))
        ok(project.put("models/serving", json={"version": ok(project.post("models"))["version"]}))
        identity, answer = project.status()["encoder_identity"], project.predict_files(probe)
    with Deployment(tmp_path, cache=cache, runtime="torch") as after:
        project = after.project("p")
        project.upload({"later.png": FILES[1]})
        assert (project.status()["encoder_identity"], project.predict_files(probe)) == (identity, answer)
        project.configure(encoder_options={"precision": "float"})
        project.settle()
        assert project.status()["encoder_identity"] == identity.replace("int8", "float32")
        assert project.predict_files(probe) == answer
        assert ok(after.http.get("/encoders"))["device"].endswith("by torch")


@without_a_card
def test_asking_for_a_gpu_never_gives_the_cpu(tmp_path, cache, dinov2_weights):
    result = run("service", "feature-extraction", "--port", 0, "--data", tmp_path, WHICHNEXT_DEVICE="cuda")
    assert result.returncode == 1
    assert "--device cuda" in result.stderr or "cannot use" in result.stderr
    demanded = Device("cuda", demanded=True)
    with pytest.raises(Unavailable, match="onnxruntime-gpu"):
        embedded(cache, demanded, "dinov2-small")
    with pytest.raises(Unavailable, match="precision=float"):
        embedded(cache, demanded, "dinov2-small", keep="dinov2-small.0.r1.int8")
    with pytest.raises(Unavailable, match="cannot use CUDA"):
        demanded.for_torch("detr")
    assert embedded(cache, Device("cuda"), "dinov2-small", keep="x.int8").encoder.identity.endswith(".int8")


def test_pictures_gather_into_a_batch_while_the_device_is_busy():
    busy, free, sizes = threading.Event(), threading.Event(), []

    def double(batch):
        sizes.append(len(batch))
        busy.set()
        free.wait(30)
        return 2 * np.stack(batch)

    batcher = Batcher(double, most=4, lanes=1)
    results = [batcher.start(np.array([0]))]
    busy.wait(30)
    results += [batcher.start(np.array([number])) for number in range(1, 5)]
    free.set()
    assert [int(result()[0]) for result in results] == [0, 2, 4, 6, 8]
    assert sizes == [1, 4]


@pytest.mark.parametrize("kind", ["vit", "resnet", "clip"])
def test_a_backbones_vector_starts_with_its_standard_embedding(kind, tmp_path):
    model, processor = saved(tmp_path / "a+b", kind)
    with torch.inference_mode():
        pixels = processor(IMAGES, return_tensors="pt").pixel_values
        if kind == "clip":
            expected = model.visual_projection(model.vision_model(pixels).pooler_output)
        else:
            output = model.base_model(pixels)
            expected = output.last_hidden_state[:, 0] if kind == "vit" else output.pooler_output.flatten(1)
    files = [*FILES, b"no image"]
    single, batched = (embedded(tmp_path, on, "hf:./a+b+palette", files, tmp_path) for on in (Device(), AS_A_GPU))
    assert [error is None for error in batched.errors] == [True, True, True, False]
    assert single.encoder == batched.encoder
    assert single.encoder.identity.endswith(".float32+palette.1")
    np.testing.assert_allclose(single.vectors[:3, : expected.shape[1]], expected, atol=2e-3, rtol=2e-3)
    np.testing.assert_allclose(batched.vectors, single.vectors, atol=0.03)
    tiled = embedded(tmp_path, AS_A_GPU, "hf:./a+b", FILES, tmp_path, framing=Framing(tiles=(4, 4)))
    np.testing.assert_allclose(tiled.vectors[:, :32], single.vectors[:3, :32], atol=0.03)


def test_only_whole_safetensors_of_known_models_are_loaded(tmp_path):
    saved(folder := tmp_path / "model", "vit")
    config = json.loads((folder / "config.json").read_text())
    remote = {"model_type": "own", "auto_map": {"AutoModel": "own.Model"}}
    for change, message in ((remote, "no other code is run"), ({"num_hidden_layers": 5}, "weights lack")):
        (folder / "config.json").write_text(json.dumps(config | change))
        with pytest.raises(Invalid, match=message):
            embedded(tmp_path, Device(), "hf:./model", weights=tmp_path)
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(Invalid, match="safetensors"):
        embedded(tmp_path, Device(), "hf:./model", weights=tmp_path)


def test_a_models_folder_obeys_the_roots_and_the_project_outlives_it(deployment, folder, tmp_path):
    saved(folder, "resnet")
    saved(tmp_path, "resnet")
    project = deployment.project(encoder=f"hf:{folder}")
    project.upload({"a.png": FILES[0]})
    assert "allowed roots" in refusal(project.put(project.url, json={"encoder": f"hf:{tmp_path}"}), 403)
    (folder / "model.safetensors").unlink()
    (folder / "model.safetensors").symlink_to(tmp_path / "model.safetensors")
    other = deployment.project()
    assert "allowed roots" in refusal(other.put(other.url, json={"encoder": f"hf:{folder}"}), 403)
    shutil.rmtree(folder)
    project.upload({"b.png": FILES[1]})
    assert project.counts()["embedded"] == 2
    token = ok(
        deployment.http.post("/tokens", json={"name": other.name, "role": "administrator", "project": other.name})
    )
    limited = {"Authorization": f"Bearer {token['token']}"}
    assert "hf:" in refusal(other.put(other.url, json={"encoder": "palette+hf:a/b"}, headers=limited), 403)
