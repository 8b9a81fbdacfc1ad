import numpy as np
from sklearn.metrics import average_precision_score

from tests.support.palette import blobs
from whichnext.services.model_training.evidence import scouting
from whichnext.services.model_training.geometry import fit_geometry
from whichnext.services.model_training.learner import Points, TrainingSet
from whichnext.services.model_training.quality import duplicates
from whichnext.services.model_training.quality.cells import WHOLE, cells
from whichnext.services.model_training.quality.mistakes import mistakes
from whichnext.services.model_training.quality.survey import survey
from whichnext.shared.arrays import unit
from whichnext.shared.contracts.extraction import View


def geometry_of(vectors):
    return fit_geometry([View(name="v", size=vectors.shape[1], kind="plain")], vectors.astype(np.float32))


def leaders(vectors):
    geometry = geometry_of(vectors)
    return duplicates.groups(duplicates.sketched(geometry.own(vectors)), survey(geometry).near)


def labelled(vectors, labels, classes):
    geometry = geometry_of(vectors[::3])
    points = Points(geometry.place(vectors).features, geometry.own_width, None)
    return TrainingSet(np.arange(len(labels)), labels, classes, geometry.blocks, 0, points.__getitem__, object())


def test_every_point_is_judged_in_one_cell_of_bounded_size_even_among_copies():
    points = np.vstack([np.ones((2000, 12)), blobs(400)[1]]).astype(np.float32)
    found = list(cells(points))
    assert sorted(np.concatenate([members[:judged] for members, judged in found])) == list(range(3200))
    assert all(len(set(members)) == len(members) <= WHOLE for members, _ in found)


def test_wrong_labels_are_found_beyond_the_exact_support_and_their_chances_add_up():
    random, vectors = np.random.default_rng(0), blobs(500, "abcde", spread=0.7)[1]
    truth, wrong = np.repeat(np.arange(5), 500), random.random(2500) < 0.1
    found = mistakes(labelled(vectors, (truth + wrong * random.integers(1, 5, 2500)) % 5, 5))
    assert average_precision_score(wrong, found.log_odds) > 0.95
    assert np.mean(found.suggested[wrong] == truth[wrong]) > 0.9
    assert 0.9 < np.sum(1 / (1 + np.exp(-found.log_odds))) / wrong.sum() < 1.1


def test_flipped_tags_are_found_across_cells_and_beside_unknown_ones():
    random = np.random.default_rng(0)
    truth, wrong = random.random((1200, 4)) < 0.3, random.random((1200, 4)) < 0.02
    vectors = 1 + truth @ random.normal(size=(4, 16)) + 0.3 * random.normal(size=(1200, 16))
    labels = (truth ^ wrong).astype(np.int8)
    labels[:900, 3], wrong[:900, 3] = -1, False
    found = mistakes(labelled(vectors, labels, 4))
    assert average_precision_score(wrong.any(axis=1), found.log_odds) > 0.95
    assert not np.unpackbits(found.suggested, axis=1)[:900, 3].any()


def test_the_frames_of_a_fixed_camera_are_not_one_group():
    random = np.random.default_rng(0)
    frames = random.normal(size=64) + 0.001 * random.normal(size=(500, 64))
    assert len(set(leaders(frames))) == 500


def test_a_slow_film_is_not_chained_into_one_group():
    film = np.random.default_rng(0).normal(size=(2000, 32)).cumsum(axis=0)
    assert 2 < np.bincount(leaders(film)).max() < 200


def test_near_duplicates_are_found_in_a_pool_too_large_to_compare_pair_by_pair():
    random = np.random.default_rng(0)
    points = unit(random.standard_normal((30_000, 200), np.float32))
    points[-1000:] = unit(points[:1000] + 0.01 * random.standard_normal((1000, 200), np.float32))
    found = duplicates.groups(duplicates.sketched(points), 0.1)
    assert np.array_equal(found[:-1000], np.arange(29_000))
    assert np.mean(found[-1000:] == np.arange(1000)) > 0.99


def test_scouting_takes_the_same_turns_whatever_the_batch_size_and_a_falling_share():
    singly = [asked for asked in range(900) if len(scouting.turns(asked, 1))]
    assert singly == scouting.turns(0, 900).tolist()
    assert (np.searchsorted(singly, 36), len(singly)) == (9, 45)


def test_a_geometry_stored_without_its_landmarks_rows_stands_on_the_first_rows():
    assert sorted(geometry_of(blobs()[1]).landmark_rows) == list(range(60))
