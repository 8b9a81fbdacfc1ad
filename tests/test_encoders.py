"""The real encoders, against transformers."""

import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from sklearn.datasets import load_sample_images

from tests.support.client import ok
from tests.support.deployment import Deployment
from tests.support.files import scene, turned_jpeg
from tests.support.palette import encoded, pictures
from whichnext.services.feature_extraction import precision
from whichnext.services.feature_extraction.service import FeatureExtractionService
from whichnext.services.feature_extraction.vit import assembly, compiler, dinov2, encoders, graph, siglip, text
from whichnext.services.feature_extraction.vit.checkpoint import Checkpoint
from whichnext.shared.arrays import unit
from whichnext.shared.contracts.extraction import EmbedRequest, EncoderChoice, NamesRequest
from whichnext.shared.errors import Unavailable
from whichnext.shared.store import Store

TEMPLE, FLOWER = (Image.fromarray(pixels) for pixels in load_sample_images().images)
IMAGES = [scene(), ImageOps.flip(TEMPLE.crop((200, 0, 640, 300))), ImageOps.grayscale(FLOWER.rotate(30)).convert("RGB")]


@pytest.fixture(scope="module")
def transformers():
    pytest.importorskip("torch", reason="needs torch")
    return pytest.importorskip("transformers", reason="needs the `peers` dependency group")


@pytest.fixture(scope="module")
def service(cache):
    return FeatureExtractionService(Store(cache), cache)


def embed(service, name, files, **options):
    request = EmbedRequest(encoder=EncoderChoice(name=name, options=options), images=files)
    return service.embed(request).vectors.astype(np.float32)


def cosines(a, b):
    return (unit(a) * unit(b)).sum(axis=1)


@pytest.mark.parametrize("name", ["dinov2-small", "siglip2-base"])
def test_the_graphs_agree_with_transformers(name, request, transformers, service, tmp_path):
    import torch

    is_dino = name == "dinov2-small"
    weights = request.getfixturevalue("dinov2_weights" if is_dino else "siglip2_weights")
    resized = [
        image.resize((224, 224), Image.Resampling.BICUBIC if is_dino else Image.Resampling.BILINEAR) for image in IMAGES
    ]
    pixels = np.stack(resized).astype(np.float32)
    scaled = (pixels / 255 - dinov2.MEAN) / dinov2.DEVIATION if is_dino else pixels / 127.5 - 1
    model = (transformers.Dinov2Model if is_dino else transformers.SiglipVisionModel).from_pretrained(weights)
    with torch.inference_mode():
        output = model(torch.from_numpy(scaled).permute(0, 3, 1, 2), output_hidden_states=True)
    tower = (dinov2 if is_dino else siglip).vision_tower(Checkpoint(weights / "model.safetensors"))
    views = [output.pooler_output.numpy()]
    for passed, statistic in tower.taps:
        patches = torch.nn.functional.layer_norm(
            output.hidden_states[passed][:, int(is_dino) :], [tower.width], eps=1e-6
        )
        views.append({"mean": np.mean, "deviation": np.std}[statistic](patches.numpy(), axis=1))

    assembly.write_graph(tower, tmp_path)
    session = graph.open_session(tmp_path)
    np.testing.assert_allclose([compiler.run(session, one) for one in pixels], np.hstack(views), atol=2e-3)
    assert service.describe(EncoderChoice(name=name)).identity.endswith(".int8" if is_dino else ".int8-merged")
    files = [encoded(image) for image in IMAGES]
    drawing, *photographs = cosines(embed(service, name, files, precision="int8")[:, : tower.width], views[0])
    assert drawing > 0.95
    assert min(photographs) > 0.985
    by_default = np.array([*map(cosines, np.split(embed(service, name, files), len(views), axis=1), views)])
    assert by_default[0, 0] > 0.95
    assert by_default[:, 1:].min() > 0.97


def test_the_text_tower_agrees_with_transformers(transformers, siglip2_weights, cache):
    import torch

    texts = ["a photo of a red panda.", "rolled-in  scale, 自転車 🐈 é", "long " * 100]
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        encoders.SIGLIP2_BASE.repository, revision=encoders.SIGLIP2_BASE.revision
    )
    tokens = tokenizer(texts, padding="max_length", max_length=64, truncation=True, return_tensors="pt").input_ids
    with torch.inference_mode():
        expected = transformers.SiglipTextModel.from_pretrained(siglip2_weights)(tokens).pooler_output.numpy()
    files = Checkpoint(siglip2_weights / "model.safetensors"), siglip2_weights / "tokenizer.model"
    found = text.TextTower(*files, cache / "text").embed(
        [one.upper() for one in texts], lambda work, items: [*map(work, items)]
    )
    assert cosines(found, expected).min() > 0.98


def test_names_find_their_pictures(service, siglip2_weights):
    names = service.embed_names(
        NamesRequest(encoder=EncoderChoice(name="siglip2-base"), names=["ChineseTemple", "orange_flower"])
    )
    pictures = embed(service, "siglip2-base", [encoded(TEMPLE), encoded(FLOWER)])[:, :768]
    assert (unit(pictures) @ names.vectors.T).argmax(axis=1).tolist() == [0, 1]


def test_a_vector_depends_on_the_upright_picture_alone(service, dinov2_weights):
    together = embed(service, "dinov2-small", [turned_jpeg(1), turned_jpeg(6), encoded(TEMPLE)])
    assert np.array_equal(embed(service, "dinov2-small", [turned_jpeg(1)])[0], together[0])
    assert cosines(together[:1, :384], together[1:, :384]).round(1).tolist()[0] == 1
    assert cosines(together[:1, :384], together[2:, :384])[0] < 0.5


def test_a_merged_vector_is_the_same_beside_any_other_and_for_flat_pictures_too(service, siglip2_weights):
    flat = [Image.new("RGB", size, colour) for size, colour in (((1, 1), "black"), ((500, 9), "white"))]
    files = [encoded(image) for image in (*flat, TEMPLE, FLOWER)]
    together = embed(service, "siglip2-base", files)
    assert np.isfinite(together).all()
    assert np.array_equal(together, np.vstack([embed(service, "siglip2-base", [file]) for file in files]))


def test_merging_leaves_a_sign_readable(service, siglip2_weights):
    signed = TEMPLE.resize((224, 224))
    ImageDraw.Draw(signed).multiline_text((70, 4), "Penguin Rescue\nof Tasmania", "black", font_size=18)
    files = [encoded(signed), encoded(TEMPLE)]
    whole, plain = embed(service, "siglip2-base", files, precision="int8")[:, None, :768]
    assert cosines(whole, plain) < 0.9
    assert cosines(whole, embed(service, "siglip2-base", files[:1])[:, :768]) > 0.96


def test_a_pool_keeps_unmerged_vectors_until_it_is_told_to_move_on(tmp_path, cache, siglip2_weights, monkeypatch):
    files, probe = pictures(1), {"new.png": encoded(FLOWER)}
    with monkeypatch.context() as earlier_release, Deployment(tmp_path, cache=cache) as before:
        earlier_release.setattr(precision, "MERGED", precision.INT8)
        project = before.project("p", classes=["red", "green", "blue"], encoder="siglip2-base", use_names=False)
        project.upload(files)
        project.label(list(files))
        ok(project.put("models/serving", json={"version": ok(project.post("models"))["version"]}))
        identity, answer = project.status()["encoder_identity"], project.predict_files(probe)
    assert identity == "siglip2-base.612923381c76.r1.int8"
    with Deployment(tmp_path, cache=cache) as after:
        project = after.project("p")
        project.upload({"later.png": encoded(TEMPLE)})
        assert (project.status()["encoder_identity"], project.predict_files(probe)) == (identity, answer)
        project.configure(encoder_options={"precision": "merged"})
        project.settle()
        assert (project.status()["encoder_identity"], project.predict_files(probe)) == (f"{identity}-merged", answer)


def test_the_text_tower_waits_for_names_and_reads_each_of_many_once(siglip2_weights, cache, tmp_path, monkeypatch):
    texts = []
    monkeypatch.setattr(text.TextTower, "graph", lambda _: texts.append("compiled"))
    monkeypatch.setattr(text.TextTower, "embed", lambda _, given, __: texts.extend(given) or np.ones((len(given), 2)))
    service, choice = FeatureExtractionService(Store(cache), cache), EncoderChoice(name="siglip2-base")
    service.describe(choice)
    assert not texts
    service.embed_names(NamesRequest(encoder=choice, names=[f"kind {number}" for number in range(1000)]))
    assert texts == [f"a photo of a kind {number}." for number in range(1000)]


def test_a_fusion_is_its_parts_end_to_end(service, dinov2_weights, siglip2_weights):
    parts = [embed(service, name, [encoded(FLOWER)]) for name in ("dinov2-small", "siglip2-base")]
    assert np.array_equal(embed(service, "dinov2-small+siglip2-base", [encoded(FLOWER)]), np.hstack(parts))


def test_weights_from_a_folder_give_the_same_identity_and_damage_is_named(service, dinov2_weights, cache, tmp_path):
    choice, copy = EncoderChoice(name="dinov2-small"), tmp_path / "dinov2-small" / "model.safetensors"
    with pytest.raises(Unavailable, match="is missing"):
        FeatureExtractionService(Store(cache), cache, tmp_path).describe(choice)
    copy.parent.mkdir()
    shutil.copyfile(dinov2_weights / copy.name, copy)
    assert FeatureExtractionService(Store(cache), cache, tmp_path).describe(choice) == service.describe(choice)
    copy.write_bytes(copy.read_bytes()[:1_000_000])
    with pytest.raises(Unavailable, match="damaged"):
        FeatureExtractionService(Store(cache), cache, tmp_path).describe(choice)


def test_a_machine_that_fails_the_int8_check_gets_float_and_a_cut_graph_is_rebuilt(
    dinov2_weights, tmp_path, monkeypatch
):
    choice = EncoderChoice(name="dinov2-small")
    with monkeypatch.context() as patched:
        patched.setattr(compiler, "MIN_COSINE", 1.1)
        assert FeatureExtractionService(Store(tmp_path), tmp_path).describe(choice).identity.endswith(".float32")
    next(tmp_path.rglob(graph.WEIGHTS_FILE)).write_bytes(b"cut")
    assert FeatureExtractionService(Store(tmp_path), tmp_path).describe(choice).identity.endswith(".int8")
