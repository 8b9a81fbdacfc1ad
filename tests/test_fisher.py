"""The Fisher encoding against VLFeat and the formula, the mixture's fit, and awkward pictures."""

import csv

import numpy as np
import pytest
from PIL import Image
from scipy.special import softmax
from scipy.stats import norm
from sklearn.datasets import load_sample_images

from tests.support import deployment
from tests.support.files import turned_jpeg, write
from tests.support.palette import encoded
from tests.support.stripes import stripes
from whichnext import offline
from whichnext.cli.embedding import cached_vectors_of
from whichnext.services.feature_extraction.fisher import encoder, sift
from whichnext.services.feature_extraction.fisher.mixture import Mixture, fit_mixture
from whichnext.services.feature_extraction.service import FeatureExtractionService
from whichnext.shared import folders
from whichnext.shared.api.projects import ProjectConfig
from whichnext.shared.arrays import unit
from whichnext.shared.contracts.extraction import EmbedRequest, EncoderChoice, Framing
from whichnext.shared.settings import Settings
from whichnext.shared.store import Store

TEMPLE, FLOWER = (Image.fromarray(pixels) for pixels in load_sample_images().images)


@pytest.fixture(scope="module")
def case():
    """A full-sized mixture, and more descriptors of another picture than go into one chunk."""
    fitted = encoder.fit([sift.descriptors(TEMPLE, dense=True)], encoder.FisherOptions())
    points = encoder.reduced(sift.descriptors(FLOWER, dense=True)[::3], fitted)
    return Mixture(fitted["weights"], fitted["means"], fitted["variances"]), points


def embedded(tmp_path, files, **choice):
    """After a fit on these same files."""
    service = FeatureExtractionService(store := Store(tmp_path / "store"), tmp_path)
    found = folders.scan(write(tmp_path / "images", files)).files
    prepared = offline.prepared(service, store, EncoderChoice(name="fisher", **choice), found)
    return service.embed(EmbedRequest(encoder=prepared, images=[*files.values()]))


def test_the_gradients_for_means_and_deviations_agree_with_vlfeat(case):
    vlfeat = pytest.importorskip("cyvlfeat.fisher", reason="needs cyvlfeat")
    mixture, points = case
    arguments = points, mixture.means, mixture.variances, mixture.weights
    assert len(points) > 1024
    np.testing.assert_allclose(mixture.gradients(points)[255:], vlfeat.fisher(*arguments), atol=2e-4)
    assert unit(mixture.fisher_vector(points)[255:]) @ vlfeat.fisher(*arguments, improved=True) > 0.9999


def test_the_gradients_for_weights_are_the_slope_of_the_likelihood(case):
    mixture, points = case[0], case[1][::20]
    weights = mixture.weights.astype(np.float64)
    densities = norm.logpdf(points[:, None], mixture.means, np.sqrt(mixture.variances, dtype=np.float64)).sum(axis=2)
    posteriors = softmax(densities + np.log(weights), axis=1)
    slopes = (posteriors[:, 1:] / weights[1:] - posteriors[:, :1] / weights[0]).mean(axis=0)
    expected = slopes / np.sqrt(1 / weights[1:] + 1 / weights[0])
    assert abs(expected).max() > 0.1
    np.testing.assert_allclose(mixture.gradients(points)[:255], expected, atol=1e-3)


def test_a_vector_is_the_signed_root_of_all_gradients_at_unit_length(case):
    mixture, points = case
    gradients = mixture.gradients(points)
    assert gradients.shape == (65_791,)
    np.testing.assert_allclose(mixture.fisher_vector(points), unit(np.sign(gradients) * abs(gradients) ** 0.5), 1e-5)


def test_the_fit_finds_overlapping_clouds_of_unequal_size_and_spread():
    random = np.random.default_rng(0)
    points = np.vstack([random.normal(-1, 0.5, (3000, 4)), random.normal(1, 2, (9000, 4))]).astype(np.float32)
    mixture = fit_mixture(points, 2, random)
    order = mixture.weights.argsort()
    np.testing.assert_allclose(mixture.weights[order], [0.25, 0.75], atol=0.03)
    np.testing.assert_allclose(mixture.means[order].mean(axis=1), [-1, 1], atol=0.1)
    np.testing.assert_allclose(np.sqrt(mixture.variances[order]).mean(axis=1), [0.5, 2], rtol=0.2)


def test_keypoints_keep_to_the_corners_and_a_smooth_picture_gets_the_grid():
    ramp = Image.linear_gradient("L")
    assert 100 < len(sift.descriptors(TEMPLE, dense=False)) < len(sift.descriptors(TEMPLE, dense=True)) / 2
    assert len(sift.descriptors(ramp, dense=False)) >= len(sift.descriptors(ramp, dense=True)) > 1000


def test_blank_tiny_and_thin_pictures_get_unit_vectors_and_a_broken_one_its_error(tmp_path):
    sizes = {"blank": (200, 200), "dot": (1, 1), "row": (5000, 1), "column": (2, 900)}
    files = {f"{name}.png": encoded(Image.new("RGB", size, "grey")) for name, size in sizes.items()}
    reply = embedded(tmp_path, {**files, "broken.png": b"no picture"})
    assert [error is None for error in reply.errors] == [True] * 4 + [False]
    np.testing.assert_allclose(np.linalg.norm(reply.vectors[:4].astype(np.float32), axis=1), 1, atol=1e-3)
    assert [(view.kind, view.size) for view in reply.encoder.views] == [("histogram", 65_791)]


def test_a_turned_file_gets_nearly_the_vector_of_its_upright_twin(tmp_path):
    files = {"upright.jpg": turned_jpeg(1), "turned.jpg": turned_jpeg(6), "other.png": encoded(TEMPLE)}
    upright, turned, other = embedded(tmp_path, files, options={"components": 8}).vectors.astype(np.float32)
    assert upright @ turned > 0.8 > 0.3 > upright @ other


def test_options_and_tiles_shape_the_vector(tmp_path):
    options = {"components": "8", "pca": "16", "keypoints": "dense"}
    reply = embedded(tmp_path, stripes(1), options=options, framing=Framing(crop=(0, 0, 0.9, 1), tiles=(2, 1)))
    assert [(view.kind, view.size) for view in reply.encoder.views] == [("histogram", 8 * 33 - 1)] * 2
    np.testing.assert_allclose(np.linalg.norm(reply.vectors.reshape(4, -1).astype(np.float32), axis=1), 1, atol=1e-3)


def test_the_cache_keeps_the_fit_until_the_folder_changes(tmp_path):
    folder, settings = write(tmp_path / "images", stripes(2)), Settings(cache=tmp_path / "cache")
    config = ProjectConfig(encoder="fisher", encoder_options={"components": 4})

    def identity():
        return cached_vectors_of(settings, folder, folders.scan(folder).files, config)[1].identity

    def cached():
        return {path: path.stat().st_mtime_ns for path in settings.cache.rglob("*") if path.is_file()}

    first, before = identity(), cached()
    assert (identity(), cached()) == (first, before)
    write(folder, stripes(1, start=2))
    assert identity() != first


def test_embed_fits_on_the_folder_and_needs_no_weights(tmp_path):
    folder, out = write(tmp_path / "images", stripes(4)), tmp_path / "vectors.npz"
    done = deployment.run("embed", folder, "--out", out, "--encoder", "fisher", "--weights", tmp_path)
    assert "Encoder identity: fisher." in done.stderr
    assert "unfitted" not in done.stderr
    vectors = np.load(out)["vectors"]
    assert vectors.shape == (8, 65_791)
    assert ((vectors @ vectors.T - 9 * np.eye(8)).argmax(axis=1) // 4).tolist() == [0] * 4 + [1] * 4


def test_simulate_learns_from_fisher_vectors(tmp_path):
    options = "--encoder fisher --encoder-option components=8 --learner svm --strategy entropy --seeds 1 --budget 8"
    places = [write(tmp_path / "images", stripes(10)), "--cache", tmp_path, "--out", tmp_path]
    done = deployment.run("simulate", *places, *options.split())
    assert done.returncode == 0, done.stderr
    *_, last = csv.DictReader((tmp_path / "curves.csv").read_text().splitlines())
    assert float(last["accuracy"]) == 1
