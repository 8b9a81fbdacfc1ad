"""The suite that every registered strategy passes, through the API."""

import numpy as np
import pytest

from tests.support.deployment import Deployment
from tests.support.palette import blobs, pictures, truth
from whichnext.services.model_training.registry import LEARNERS
from whichnext.services.query_strategy.registry import STRATEGIES

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")  # NaN or infinity in a score


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("strategies")) as running:
        yield running


@pytest.fixture(params=list(STRATEGIES.members))
def strategy(request):
    return request.param


def full(batch, count):
    ids = [item["id"] for item in batch["items"]]
    assert len(set(ids)) == len(ids) == count
    assert all(0 < len(item["reason"]) < 120 and "nan" not in item["reason"] for item in batch["items"])
    return ids


@pytest.mark.parametrize("learner", list(LEARNERS.members))
def test_cold_start(external, strategy, learner):
    ids, vectors = blobs(10)
    external.configure(strategy=strategy, learner=learner)
    external.add(ids, vectors)
    model_free = set(STRATEGIES[strategy].needs) <= {"features", "posterior"}
    for labelled in ([], ids[:1], ids[:5], [*ids[:5], "b/0"]):
        external.label(labelled)
        batch = external.batch(6, lease_seconds=0)
        assert not set(full(batch, 6)) & set(labelled)
        assert batch["strategy"] == (strategy if model_free or "b/0" in labelled else "auto")


def test_class_names_stand_in_for_labels(project, strategy):
    project.upload(pictures(3))
    batch = project.batch(4, strategy=strategy)
    full(batch, 4)
    needs_labels = set(STRATEGIES[strategy].needs) & {"decisions", "committee", "two_classes"}
    assert batch["strategy"] == ("auto" if needs_labels else strategy)


def test_two_pictures_under_five_ids_each(external, strategy):
    external.add([f"{name}/{copy}" for name in "ab" for copy in range(5)], [[1, 0, 2]] * 5 + [[0, 3, 1]] * 5)
    ids = full(external.batch(6, strategy=strategy, lease_seconds=0), 6)
    if strategy == "auto":
        assert {truth(name) for name in ids[:2]} == {"a", "b"}
    external.label(["a/0", "b/0"])
    full(external.batch(6, strategy=strategy), 6)


def test_identical_and_nearly_identical_labels(external, strategy):
    ids, vectors = blobs(15)
    vectors[1], vectors[16] = vectors[0], vectors[15] + 1e-6
    external.add(ids, vectors)
    external.label({"a/0": "a", "a/1": "b", "b/0": "b", "b/1": "b"})
    chosen = full(external.batch(9, strategy=strategy), 9)
    if strategy in ("auto", "coreset", "herding", "uncertainty-herding", "typiclust"):
        assert "c" in set(map(truth, chosen)) and len(set(map(truth, chosen))) > 1


def test_the_pool_runs_out(external, strategy):
    ids, vectors = blobs(3)
    external.add(ids, vectors)
    external.label(ids[::3])
    first = full(external.batch(5, strategy=strategy), 5)
    assert sorted(first + full(external.batch(5, strategy=strategy), 1) + ids[::3]) == ids
    external.label(ids)
    assert external.batch(strategy=strategy)["state"] == "exhausted"


def test_the_same_seed_gives_the_same_batch_whatever_the_import_order(deployment, strategy):
    ids, vectors = blobs(25, spread=1.2)
    batches = []
    for order in (np.arange(75), np.random.default_rng(0).permutation(75)):
        project = deployment.project(classes=list("abc"), encoder="external", seed=7, strategy=strategy)
        project.add(np.array(ids)[order], vectors[order])
        project.label(ids[::8])
        batches.append(project.batch(8, lease_seconds=0)["items"])
    assert batches[0] == batches[1]


@pytest.mark.parametrize(
    "options", [{"committee_size": 3, "committee": "boosting"}, {"committee_size": 4, "learner": "logistic"}]
)
def test_committee_options_hold_for_a_project_and_for_a_request(external, options):
    ids, vectors = blobs(20, spread=1.5)
    external.add(ids, vectors)
    external.label(ids[::4])
    external.configure(strategy="vote-margin", strategy_options=options)
    assert f"of {options['committee_size']} votes" in external.batch(1)["items"][0]["reason"]
    assert "of 7 votes" in external.batch(1, strategy_options={"committee_size": 7})["items"][0]["reason"]


def test_rare_class_finds_its_target_even_after_a_rename(external):
    ids, vectors = blobs(20)
    external.add(ids, vectors)
    external.label(["a/0", "a/1", "b/0", "b/1", "c/0"])
    assert set(map(truth, external.ids(strategy="rare-class"))) == {"c"}
    external.configure(strategy="rare-class", strategy_options={"target_class": "b"})
    external.post("classes/rename", json={"name": "b", "to": "bee"})
    assert set(map(truth, external.ids())) == {"b"}
