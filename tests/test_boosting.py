"""GentleBoost, and the learner made of it."""

import numpy as np
import pytest

from whichnext.services.model_training.boosting import boost
from whichnext.services.model_training.learner import Points, TrainingSet
from whichnext.services.model_training.learners.gentleboost import GENTLEBOOST


def by_the_formula(features, signs, rounds):
    weights, total = np.full(len(signs), 1 / len(signs)), 0
    splits = [column > value for column in features.T for value in np.unique(column)[:-1]]
    for _ in range(rounds):
        designs = [np.column_stack([above, np.ones(len(signs))]) for above in splits]
        fits = [d @ np.linalg.lstsq(d * weights[:, None] ** 0.5, signs * weights**0.5)[0] for d in designs]
        best = min(fits, key=lambda fit: weights @ (signs - fit) ** 2)
        total, weights = total + best, weights * np.exp(-signs * best)
        weights /= weights.sum()
    return total


def test_every_problem_gets_the_stumps_that_weighted_least_squares_gives():
    random = np.random.default_rng(0)
    features = random.integers(8, size=(400, 5)).astype(np.float32)
    positive = (features - 3.5) @ random.normal(size=(5, 3)) + random.normal(0, 3, (400, 3)) > 1
    scores = boost(features, positive, 8, 5, random).scores(features)
    for problem in range(3):
        expected = by_the_formula(features, np.where(positive[:, problem], 1.0, -1.0), 8)
        assert scores[:, problem] == pytest.approx(expected, abs=0.01)


def predictor(features, labels, classes):
    points = Points(features.astype(np.float32), features.shape[1], None)
    data = TrainingSet(np.arange(len(labels)), labels, classes, [points.width], 0, points.__getitem__, None)
    predict = GENTLEBOOST.predictor(GENTLEBOOST.fit(data, GENTLEBOOST.options()).parameters, points[:0])
    return lambda which: predict(points[which])


def test_confidence_follows_accuracy_and_a_class_without_labels_gets_nothing():
    random = np.random.default_rng(0)
    labels = random.choice([0, 1, 3, 4], 2400)
    features = random.normal(size=(5, 12))[labels] + random.normal(0, 1.6, (2400, 12))
    predict = predictor(features, labels[:400], 5)
    probabilities = predict(slice(400, None))
    accuracy = np.mean(probabilities.argmax(axis=1) == labels[400:])
    assert 0.7 < accuracy < 0.95
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.06)
    assert not probabilities[:, 2].any()
    assert (predict(slice(400, 401)) == probabilities[:1]).all()


def test_one_label_of_each_class_is_enough_even_if_two_are_the_same_picture():
    probabilities = predictor(np.array([[0.0, 1], [0, 1], [1, 0]]), np.arange(3), 3)(slice(None))
    assert probabilities[0, :2] == pytest.approx(0.5, abs=0.02)
    assert probabilities[2, 2] > 0.9
