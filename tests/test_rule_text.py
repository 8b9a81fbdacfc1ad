from itertools import product

import numpy as np
import pytest

from whichnext.services.coordinator.labelling.rule_text import condition
from whichnext.shared.errors import Invalid

OBJECTS = ["couch", "tv", "car", "helmet", "no helmet", "salt and pepper", "dining table"]
CASES = np.array(list(product([0.1, 0.6, 0.9], repeat=3)))


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("sofa or tv, and no car", lambda a, b, c: (a or b) and not c),
        ("Sofa OR tvmonitor but not  car", lambda a, b, c: (a or b) and not c),
        ("couch, tv or car", lambda a, b, c: a or b or c),
        ("couch, tv, or car", lambda a, b, c: a or b or c),
        ("couch, tv, and car", lambda a, b, c: a and b and c),
        ("couch and no tv and car", lambda a, b, c: a and not b and c),
        ("no couch or tv", lambda a, b, c: not a and not b),
        ("no couch, tv nor car", lambda a, b, c: not (a or b or c)),
        ("“car”", lambda a, b, c: c),
    ],
)
def test_a_rule_means_what_it_says(text, meaning):
    assert condition(f"{text}: x", OBJECTS).holds(CASES).tolist() == [meaning(*row) for row in CASES > 0.5]


def test_a_score_and_awkward_names():
    assert condition("tv > 0.8: x", OBJECTS).holds(CASES).tolist() == (CASES[:, 1] > 0.8).tolist()
    found = condition('"salt and pepper" or diningtable or "no helmet": x', OBJECTS)
    assert found.holds(np.eye(7)).tolist() == [False] * 4 + [True] * 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("couch or tv and no car: x", "mixes"),
        ("couch, tv: x", "any or all"),
        ("couch, tv, and no car: x", "any or all"),
        ("no couch, tv and car: x", "any or all"),
        ("couch or no tv: x", "two rules"),
        ("no helmet: x", "double quotes"),
        ("couch or: x", "knows no"),
        ("tv > 80: x", "not an object"),
        ("couch -> x", "OBJECTS: CLASS"),
        ("couch:", "OBJECTS: CLASS"),
    ],
)
def test_what_could_mean_two_things_is_refused(text, cause):
    with pytest.raises(Invalid, match=cause):
        condition(text, OBJECTS)
