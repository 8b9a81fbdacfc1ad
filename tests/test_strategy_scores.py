"""Strategies against scikit-activeml where it has the same one, and against their definitions where not."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from tests.support.palette import blobs
from whichnext.services.query_strategy.registry import STRATEGIES
from whichnext.services.query_strategy.strategies import committee, error_reduction
from whichnext.services.query_strategy.strategy import Query
from whichnext.shared.arrays import squared_distances, unit
from whichnext.shared.contracts.evidence import Evidence

X = unit(blobs(40, spread=0.7)[1]).astype(np.float64)
Y = np.repeat([0, 1, 2], 40)
LABELLED = np.array([0, 1, 2, 40, 41, 80])
OPEN = np.setdiff1d(np.arange(120), LABELLED)
KNOWN = np.where(np.isin(np.arange(120), LABELLED), Y, np.nan)
P = LogisticRegression(C=10).fit(X[LABELLED], Y[LABELLED]).predict_proba(X[OPEN])
EVIDENCE = Evidence(
    list("abc"), False, OPEN, Y[LABELLED], np.array([0, 0, 5, 1, 9, 2]), P, X[OPEN], X[LABELLED], Y[LABELLED], X[:0]
)


@pytest.fixture(scope="module")
def peer():
    return pytest.importorskip("skactiveml.pool", reason="needs the `peers` dependency group")


@pytest.fixture
def clf(peer):
    from skactiveml.classifier import SklearnClassifier

    return SklearnClassifier(LogisticRegression(C=10), classes=[0, 1, 2])


def picks(name, count=8, evidence=EVIDENCE, random=None, **options):
    query = Query(evidence, count, random or np.random.default_rng(0), STRATEGIES[name].options(**options))
    return [evidence.rows[pick.candidate] for pick in islice(STRATEGIES[name].select(query), count)]


@pytest.mark.parametrize(
    ("ours", "theirs"), [("least-confidence", "least_confident"), ("margin", "margin_sampling"), ("entropy", "entropy")]
)
def test_uncertainty_sampling(peer, clf, ours, theirs):
    assert picks(ours) == list(peer.UncertaintySampling(method=theirs).query(X, KNOWN, clf, batch_size=8))


def test_coreset(peer):
    assert picks("coreset") == list(peer.CoreSet().query(X, KNOWN, batch_size=8))


def test_herding(peer):
    assert picks("herding") == list(peer.MaxHerding(metric_dict={"gamma": 1.0}).query(X, KNOWN, batch_size=8))


def test_committee_disagreement(peer):
    members = softmax(3 * np.random.default_rng(0).normal(size=(7, 50, 4)), axis=2)
    np.testing.assert_allclose(
        committee.vote_entropy(members), peer.vote_entropy(members.argmax(axis=2).T, range(4)), atol=1e-6
    )
    np.testing.assert_allclose(committee.mean_divergence(members), peer.average_kl_divergence(members), atol=1e-4)


def test_badge_against_built_gradients(peer, clf):
    """Only the first pick is the peer's: after it, the peer also counts the origin as a centre."""
    gradients = ((P - np.eye(3)[P.argmax(axis=1)])[:, :, None] * X[OPEN][:, None]).reshape(len(OPEN), -1)
    chosen = [list(OPEN).index(peer.Badge().query(X, KNOWN, clf)[0])]

    class Checking:
        def choice(self, _count, p):
            distances = squared_distances(gradients, gradients[chosen]).min(axis=1)
            np.testing.assert_allclose(p, distances / distances.sum(), atol=1e-9)
            chosen.append(10 * len(chosen))
            return chosen[-1]

    assert picks("badge", 4, random=Checking()) == list(OPEN[chosen])


@pytest.mark.filterwarnings("ignore:.*base_estimator")
def test_typiclust_and_dropquery_on_clear_clusters(peer, clf):
    points = blobs(40, spread=0.1)[1].astype(np.float64)
    nothing = np.full(120, np.nan)
    cold = replace(EVIDENCE, rows=np.arange(120), features=points, labelled_features=points[:0], dropout=np.ones(120))
    theirs = peer.TypiClust(k=20, random_state=0).query(points, nothing, batch_size=3)
    assert sorted(picks("typiclust", 3, cold)) == sorted(theirs)
    # Without labels its classifier answers at random, so many passes call nearly every prediction unstable.
    theirs = peer.DropQuery(n_dropout_samples=400, random_state=0).query(points, nothing, clf, batch_size=3)
    assert sorted(picks("dropquery", 3, cold)) == sorted(theirs)


def test_vote_measures_by_hand():
    members = np.eye(3)[[[0, 0, 0], [0, 0, 0], [0, 1, 1], [0, 1, 2]]]  # unanimous; 2 to 2; 2 to 1 to 1
    assert committee.normalized_vote_entropy(members) == pytest.approx([0, 1, 1.5 * np.log(2) / np.log(3)])
    assert committee.vote_margin(members) == pytest.approx([-1, 0, -0.25])


def test_entropy_balanced_by_its_formula():
    waited = np.array([9 - 5, 0, 9 - 2])[P.argmax(axis=1)]
    scores = 0.7 * -(P * np.log(P)).sum(axis=1) + 0.3 * waited / 3
    assert picks("entropy-balanced", beta=0.3) == list(OPEN[np.argsort(-scores)[:8]]) != picks("entropy")


def test_gradient_length_against_built_gradients():
    lengths = [
        sum(p[y] * np.linalg.norm(np.outer(p - np.eye(3)[y], x)) for y in range(3))
        for p, x in zip(P, X[OPEN], strict=True)
    ]
    assert picks("gradient-length") == list(OPEN[np.argsort(lengths)[::-1][:8]])


def test_hyperplane_ignores_a_class_without_labels():
    decisions = np.array([[2, -3, -np.inf], [0.9, -0.1, -np.inf], [-0.5, -0.6, -np.inf]])
    assert picks("hyperplane", 3, replace(EVIDENCE, rows=np.arange(3), decisions=decisions)) == [1, 2, 0]


def test_synthesis_asks_about_the_image_nearest_the_midpoint():
    ends, candidates = np.array([[0.0, 0], [4, 0], [-9, 0]]), np.array([[0.5, 0], [2.2, 0.3], [9, 9], [3, 0]])
    given = {"features": candidates, "labelled_features": ends, "labelled_classes": np.array([0, 1, 0])}
    assert picks("synthesis", 1, replace(EVIDENCE, rows=np.arange(4), **given)) == [1]


def posterior(labelled, targets, noise=0.05):
    kernel = np.exp(-squared_distances(X, X))
    gain = np.linalg.solve(kernel[np.ix_(labelled, labelled)] + noise * np.eye(len(labelled)), kernel[labelled]).T
    return (gain @ (np.eye(3)[targets] - 1 / 3) + 1 / 3)[OPEN], (kernel - gain @ kernel[labelled])[np.ix_(OPEN, OPEN)]


def test_error_reduction_against_refitting():
    scores, covariance = posterior(LABELLED, Y[LABELLED])
    found = error_reduction.errors_avoided(scores, covariance, 0.05)
    for index in (3, 50, 100):
        chances, expected = np.maximum(scores[index], 1e-6) / np.maximum(scores[index], 1e-6).sum(), 0
        for answer in range(3):
            after, _ = posterior([*LABELLED, OPEN[index]], [*Y[LABELLED], answer])
            expected += chances[answer] * (after.max(axis=1) - after[np.arange(114), scores.argmax(axis=1)]).sum()
        assert found[index] == pytest.approx(expected, rel=1e-6)


def test_auto_against_conditioning_from_scratch():
    scores, covariance = posterior(LABELLED, Y[LABELLED])
    weights, expected = np.random.default_rng(0).random(114), []
    for _ in range(6):
        _, now = posterior([*LABELLED, *expected], [0] * (6 + len(expected)))
        gains = weights @ now**2 / (np.diag(now) + 0.05)
        expected.append(OPEN[np.where(np.isin(OPEN, expected), -1, gains).argmax()])
    given = {"scores": scores, "covariance": covariance, "weights": weights, "doubt": weights, "twins": np.arange(114)}
    given |= {"near_labelled": np.zeros(114, bool), "near_held": np.zeros(114, bool), "scouts": np.full(6, -1)}
    assert picks("auto", 6, replace(EVIDENCE, noise=0.05, **given)) == expected
