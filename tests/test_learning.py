"""The learners, and the bounds on their work."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_digits

from tests.support.client import ok
from tests.support.deployment import Deployment
from tests.support.palette import blobs, pictures, truth
from whichnext.services.coordinator.selection import working_set
from whichnext.services.coordinator.vectors import supplied_vectors
from whichnext.services.model_training.geometry import fit_geometry
from whichnext.services.model_training.gp import process
from whichnext.shared.api.projects import ProjectConfig
from whichnext.shared.arrays import unit
from whichnext.shared.contracts.extraction import EncoderInfo, View
from whichnext.shared.settings import Settings
from whichnext.simulation.dataset import Dataset
from whichnext.simulation.replay import Replay, scratch_coordinator
from whichnext.simulation.trial import draw_trial

DIGITS = Dataset.of("digits", load_digits().data.astype(np.float32), load_digits().target.astype(str), None)


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("learning")) as running:
        yield running


def replayed(steps, start=0, **config):
    trial = draw_trial(DIGITS.labels, 0, start_per_class=start)
    with (
        scratch_coordinator(Settings()) as coordinator,
        Replay(coordinator, DIGITS, ProjectConfig(**config), trial) as replay,
    ):
        for step in steps:
            replay.label_up_to(step)
        return replay.score()


def test_auto_needs_fewer_labels_than_random_and_is_calibrated():
    active, passive = replayed(range(10, 41, 10)), replayed([40], strategy="random", learner="logistic")
    assert active.accuracy > max(0.9, passive.accuracy + 0.1)
    assert active.calibration_error < 0.1


@pytest.mark.parametrize("kernel", ["rbf", "linear", "polynomial", "sigmoid"])
def test_every_svm_kernel_learns(kernel):
    result = replayed([], start=12, learner="svm", learner_options={"kernel": kernel})
    assert result.accuracy > 0.85
    assert result.log_loss < 0.5


def test_inducing_points_cost_little(monkeypatch):
    exact = replayed(range(100, 601, 100), strategy="random")
    monkeypatch.setattr(process, "SUPPORT", 300)
    assert replayed(range(100, 601, 100), strategy="random").accuracy > exact.accuracy - 0.015


def test_a_version_does_not_depend_on_what_the_caches_held(deployment, monkeypatch):
    monkeypatch.setattr(process, "SUPPORT", 100)
    ids, vectors = blobs(200, spread=1.5)
    order, scores = np.random.default_rng(0).permutation(ids)[:500].tolist(), []
    for step in (500, 125):
        project = deployment.project(classes=list("abc"), encoder="external")
        project.add(ids, vectors)
        for start in range(0, 500, step):
            project.label(order[start : start + step])
            project.batch(3, lease_seconds=0)
        scores.append(project.predict(ids=ids[:20]))
    assert scores[0] == scores[1]


def test_an_image_is_placed_alike_in_any_batch():
    vectors = np.random.default_rng(0).normal(size=(300, 700)).astype(np.float32)
    geometry = fit_geometry(
        [View(name="m", size=300, kind="meaning"), View(name="t", size=400, kind="texture")], vectors[:200]
    )
    assert np.array_equal(
        geometry.place(vectors).features[250:], [geometry.place(one[None]).features[0] for one in vectors[250:]]
    )


@pytest.mark.parametrize("dimensions", [1, 2, 8])
def test_a_vector_s_length_can_be_what_matters(deployment, dimensions):
    ids, _ = blobs(60)
    lengths = np.repeat([1, 2, 3], 60) + np.random.default_rng(0).normal(0, 0.1, 180)
    project = deployment.project(classes=list("abc"), encoder="external")
    project.add(ids, lengths[:, None] * np.arange(1, dimensions + 1) * 1e6)
    for _ in range(3):
        project.label(project.ids(4))
    assert project.accuracy(ids) > 0.95


def test_misleading_names_fade_out(project):
    wrong = {"red": "green", "green": "blue", "blue": "red"}
    project.upload(files := pictures(15))
    for _ in range(2):
        project.label({name: wrong[truth(name)] for name in project.ids(3)})
    assert [item["label"] for item in project.predict(ids=list(files))] == [wrong[truth(name)] for name in files]


@pytest.fixture
def small_window(monkeypatch):
    for name, value in {"WINDOW": 24, "STEP": 10, "CARRY": 40}.items():
        monkeypatch.setattr(working_set, name, value)


def test_the_window_brings_every_image_into_view(external, small_window):
    ids, vectors = blobs(100, "ab", spread=0.2)
    external.add([*ids, "c/odd"], [*vectors, -3 * vectors.mean(axis=0)])
    asked = []
    while "c/odd" not in asked:
        assert len(asked) <= 25
        batch = external.ids(1, lease_seconds=0)
        assert batch == external.ids(1, lease_seconds=0)
        external.label(batch)
        asked += batch
    assert ok(external.post("models"))["labels"] == len(asked)


def test_neighbours_of_a_rare_class_are_found_beyond_the_window(external, small_window):
    ids, vectors = blobs(1000)
    external.add(ids[:2006], vectors[:2006])
    external.label(["a/0", "b/0", "c/0"])
    external.label(external.ids(1, strategy="rare-class", strategy_options={"target_class": "c"}))
    found = external.ids(8, strategy="rare-class", strategy_options={"target_class": "c"})
    assert {name for name in [*found, *external.labels()] if truth(name) == "c"} == set(ids[2000:2006])


def test_thousands_of_labels_and_leases_on_a_few_repeated_vectors(external):
    ids, _ = blobs(3000)
    external.add(ids, np.repeat([[1, 0], [1, 0.001], [0, 1]], 3000, axis=0))
    external.label(np.random.default_rng(0).permutation(ids)[:8000].tolist())
    assert [len(external.ids(300)) for _ in range(2)] == [300, 300]
    assert external.accuracy(ids[::100]) == 1


def test_a_geometry_fitted_midway_through_an_addition_is_fitted_again(external, deployment, monkeypatch):
    def pieces_with_a_fit_between(rows):
        yield rows[:20]
        external.batch()
        seen.append(deployment.coordinator.project(external.name).space.geometry)
        yield rows[20:]

    seen = []
    monkeypatch.setattr(supplied_vectors, "chunks", pieces_with_a_fit_between)
    external.add(*blobs(20))
    external.batch()
    assert seen[0] not in (None, deployment.coordinator.project(external.name).space.geometry)


def test_svm_on_nearly_orthogonal_histograms_is_not_swayed_by_label_counts():
    random, labels = np.random.default_rng(0), np.arange(120) % 3
    vectors = unit(0.2 * random.normal(size=(3, 3000))[labels] + random.normal(size=(120, 3000))).astype(np.float16)
    info = EncoderInfo(identity="long", views=[View(name="long", size=3000, kind="histogram")])
    dataset = Dataset.of("long", vectors, labels.astype(str), info)
    trial = replace(draw_trial(labels, 0, test_share=0), start=np.r_[0:60:3, 1, 4, 2, 5])
    config = ProjectConfig(encoder="palette", learner="svm")
    with scratch_coordinator(Settings()) as coordinator, Replay(coordinator, dataset, config, trial) as replay:
        assert replay.score().balanced_accuracy > 0.8
