"""What training keeps from round to round: it is bounded, spares work, and changes no result."""

from dataclasses import replace

import numpy as np
import pytest

from whichnext.services.model_training.gp import process, targets
from whichnext.services.model_training.gp.kernel import Kernel
from whichnext.services.model_training.gp.sums import Sums
from whichnext.services.model_training.gp.support import Support
from whichnext.services.model_training.learner import Points, TrainingSet
from whichnext.services.model_training.shelf import Shelf
from whichnext.shared.arrays import unit
from whichnext.shared.cache import PerProject, bytes_in
from whichnext.shared.store import Store

RANDOM = np.random.default_rng(0)
FEATURES = unit(RANDOM.standard_normal((6000, 24), np.float32))
PRIOR = RANDOM.dirichlet(np.ones(3), 6000).astype(np.float32)
LABELS = RANDOM.integers(3, size=6000)
KERNEL = Kernel(np.full(24, 0.9, np.float32), 0.03)


def labelled(rows, context, located=None):
    def locate(wanted):
        if located is not None:
            located.extend(wanted)
        return Points(FEATURES[wanted], 8, PRIOR[wanted])

    return TrainingSet(np.array(rows), LABELS[rows], 3, [8, 8, 8], 0, locate, context)


def test_kept_kernel_values_equal_fresh_ones_as_points_and_labels_come_and_go(request, monkeypatch):
    monkeypatch.setattr("whichnext.services.model_training.gp.support._WORTH_KEEPING", 1)
    data, random = labelled([], request.node.name), np.random.default_rng(1)
    supports = [range(0), range(10), range(12), range(300), [*range(200), *range(201, 310)], range(250), range(5, 20)]
    for turn, rows in enumerate(supports):
        support = Support.of(KERNEL, data.locate(np.array(rows, int)))
        for size in (300, 600, 400):
            candidates = 1000 + 40 * turn + random.choice(size + 20, size)
            assert np.array_equal(
                support.similar(data.recurring("candidates", candidates)), support.similar(data.locate(candidates))
            )


def test_a_correction_reads_two_labels_and_gives_the_sums_of_a_fresh_start():
    located = []
    before, after = (labelled(rows, "", located) for rows in (np.r_[:5000], np.r_[:700, 701:5000, 700]))
    after.labels[-1] = (after.labels[-1] + 1) % 3
    support = Support.of(KERNEL, before[:40].points())
    (kept := Sums(support)).over(before, 0.6)
    located.clear()
    outer, inner = kept.over(after, 0.6)
    assert located == [700, 700]

    fresh = Sums(support).over(after[::-1], 0.6)
    assert same_sums((outer, inner), fresh)
    similar = support.similar(after.points()).astype(float)
    assert np.tril(outer) == pytest.approx(np.tril(similar.T @ similar), rel=1e-6)
    assert inner == pytest.approx(similar.T @ targets.residuals(after.labels, 3, PRIOR[after.rows], 0.6), abs=0.02)


def test_inducing_points_that_are_all_the_labels_give_the_exact_process(monkeypatch, request):
    data = labelled(np.r_[:60], request.node.name)
    monkeypatch.setattr(process, "SUPPORT", 60)
    exact, sparse, others = process.process_for(data), process._sparse(data), data.locate(np.r_[100:200])
    similar = exact.mean.support.similar(others)
    assert sparse.mean.scores(others, similar) == pytest.approx(exact.mean.scores(others, similar), abs=0.01)
    covariances = [one.spread.covariance(others.features, similar) for one in (exact, sparse)]
    assert covariances[1] == pytest.approx(covariances[0], abs=0.005)


def test_a_cache_holds_many_small_projects_or_a_few_large_ones():
    cached, made = PerProject(2, 20, bytes_in), []

    def get(project, version, megabytes):
        def make():
            made.append(project)
            return np.empty(int(megabytes * 2**20), np.uint8)

        cached.get((f"projects/{project}/models/{version}", 0), make)

    for project in 2 * [*range(50)]:
        get(project, 1, 0.1)
    assert made == [*range(50)]
    for version in (1, 2, 3, 3, 2, 1):
        get("busy", version, 0.1)
    assert made[50:] == ["busy"] * 4
    for project in ("large", "larger", "larger", "large", 0):
        get(project, 1, 30 if project else 0.1)
    assert made[54:] == ["large", "larger", "large", 0]


@pytest.fixture
def shelved(tmp_path):
    """A shelf with the sums of 5,000 labels, and a function that sums others as a restarted process would."""
    shelf = Shelf(Store(tmp_path), "shelf")

    def after_a_restart(rows, support=40, context="", shelf=shelf):
        located = []
        data = replace(labelled(rows, context, located), shelf=shelf)
        return Sums(Support.of(KERNEL, labelled(np.r_[:support], "").points())).over(data, 0.6), len(located)

    after_a_restart(np.r_[:5000])
    return after_a_restart


def same_sums(one, other):
    return np.array_equal(np.tril(one[0]), np.tril(other[0])) and np.array_equal(one[1], other[1])


def test_after_a_restart_only_the_changed_labels_are_read_and_the_sums_are_the_same(shelved):
    rows = np.r_[:700, 701:5900]
    (kept, read), (fresh, _) = shelved(rows), shelved(rows, shelf=None)
    assert read == 901 and same_sums(kept, fresh)


@pytest.mark.parametrize("change", [{"support": 41}, {"context": "other names"}])
def test_shelved_sums_serve_no_other_support_or_context(shelved, change):
    assert shelved(np.r_[:5000], **change)[1] == 5000
    assert shelved(np.r_[:5000], **change)[1] == 0


def test_a_damaged_shelf_is_made_again(shelved, tmp_path):
    whole, _ = shelved(np.r_[:5000])
    (tmp_path / "shelf").write_bytes((tmp_path / "shelf").read_bytes()[:-9])
    again, read = shelved(np.r_[:5000])
    assert read == 5000 and same_sums(again, whole)
    assert shelved(np.r_[:5000])[1] == 0
