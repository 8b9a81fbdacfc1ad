"""The numbers behind tags and long vectors, against direct solutions and scikit-learn."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from whichnext.services.model_training import histograms
from whichnext.services.model_training.gp.kernel import cholesky, similarity
from whichnext.services.model_training.learner import TrainingSet
from whichnext.services.model_training.tagging import linear, process
from whichnext.services.model_training.tagging.sigmoids import Belief, fit_sigmoids
from whichnext.services.model_training.tagging.thresholds import thresholds
from whichnext.shared.arrays import unit
from whichnext.shared.store import Store
from whichnext.shared.vector_table import VectorReader, VectorTable
from whichnext.simulation.scoring import score_tags

RANDOM = np.random.default_rng(0)
FEATURES = unit(RANDOM.normal(size=(200, 10))).astype(np.float32)
LABELS = (FEATURES[:, :4] + 0.2 * RANDOM.normal(size=(200, 4)) > 0.2).astype(np.int8)


def test_each_tag_is_regressed_on_the_images_where_it_is_known():
    known = np.column_stack([np.ones(200), np.arange(200) < 90, *(RANDOM.random((2, 200)) < 0.5), np.zeros(200)]) > 0
    gram, wanted = similarity(FEATURES, FEATURES), RANDOM.normal(size=(200, 5)).astype(np.float32) * known
    coefficients, left_out = process._regress(gram, 0.1, cholesky(gram, 0.1), wanted, known)
    assert not coefficients[~known].any()
    for tag in range(4):
        rows = np.flatnonzero(known[:, tag])
        noisy = gram[np.ix_(rows, rows)] + 0.1 * np.eye(len(rows))
        assert coefficients[rows, tag] == pytest.approx(np.linalg.solve(noisy, wanted[rows, tag]), abs=0.01)
        without_first = noisy[0, 1:] @ np.linalg.solve(noisy[1:, 1:], wanted[rows[1:], tag])
        assert left_out[rows[0], tag] == pytest.approx(without_first, abs=0.01)


def test_the_linear_layers_agree_with_scikit_learn():
    labels = np.where(RANDOM.random(LABELS.shape) < 0.3, -1, LABELS)
    logistic, hinge = (linear.fit_layer(FEATURES, labels, loss, 1, 0) for loss in (linear.cross_entropy, linear.hinge))
    for tag, column in enumerate(labels.T):
        known = FEATURES[column >= 0], column[column >= 0]
        assert logistic[:, tag] == pytest.approx(LogisticRegression(fit_intercept=False).fit(*known).coef_[0], abs=0.02)
        assert unit(hinge[:, tag]) @ unit(LinearSVC(loss="hinge", fit_intercept=False).fit(*known).coef_[0]) > 0.97


def test_a_tag_without_labels_gets_the_curve_of_the_others():
    inputs = RANDOM.normal(size=(5000, 4)).astype(np.float32)
    labels = (RANDOM.random(inputs.shape) < expit(2 * inputs - 1)).astype(np.int8)
    labels[:, 3] = -1
    curves = fit_sigmoids(inputs, labels, Belief(mean=(1, 0), common=(2, 2), own=(0.3, 0.3)))
    assert curves == pytest.approx(np.tile([[2], [-1]], 4), abs=0.15)


def test_a_learnt_threshold_gives_about_the_best_f1():
    chances = expit(RANDOM.normal(-3, 2, size=(20_000, 1)))
    truth = RANDOM.random(chances.shape) < chances
    learnt, *others = (score_tags(0, truth, chances, chances >= t).f1 for t in (thresholds(chances), 0.1, 0.3, 0.5))
    assert learnt > max(others) - 0.005 and learnt > others[-1] + 0.03


def test_a_sample_of_tagged_labels_keeps_the_rare_and_the_newest():
    labels = np.zeros((1000, 2), np.int8)
    labels[:, 0], labels[[3, 400], 1] = 1, 1
    rows = TrainingSet(np.arange(1000), labels, 2, [], 0, None, None).at_most(40).rows
    assert len(rows) == 40 and {3, 400, *range(990, 1000)} <= set(rows)


def test_cosines_of_long_vectors_do_not_depend_on_what_was_remembered(tmp_path, monkeypatch):
    monkeypatch.setattr(histograms, "_SLOTS", 40)
    vectors, store = unit(RANDOM.normal(size=(60, 5000))).astype(np.float16), Store(tmp_path)
    store.put_matrix("shard", vectors)
    table, gram = (
        VectorTable(dimensions=5000, rows=60, starts=[0], keys=["shard"]),
        histograms.Gram(VectorReader(store)),
    )
    new = histograms.Histograms(gram, table, vectors.astype(np.float32))
    whole, stored = new.cosines(new), histograms.Histograms(gram, table, np.arange(60))
    assert whole == pytest.approx(vectors.astype(float) @ vectors.T.astype(float), abs=1e-3)
    for size in (3, 12, 15, 15, 18, 30):
        first, second = RANDOM.integers(60, size=(2, size))
        assert np.array_equal(stored[first].cosines(stored[second]), whole[np.ix_(first, second)])
