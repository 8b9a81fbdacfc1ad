"""The audit's guarantees, by enumeration and by simulation."""

from math import comb

import numpy as np
import pytest

from whichnext.services.coordinator.auditing import bounds, planning
from whichnext.services.coordinator.auditing.findings import Answers, certify, interval
from whichnext.services.coordinator.auditing.sample import Frame


@pytest.mark.parametrize(
    ("population", "drawn", "found"), [(60, 20, 0), (60, 20, 3), (60, 60, 4), (60, 20, 20), (60, 0, 0)]
)
def test_the_upper_bound_against_enumeration(population, drawn, found):
    def chance(total):
        return sum(comb(total, k) * comb(population - total, drawn - k) for k in range(found + 1)) / comb(
            population, drawn
        )

    assert bounds.most(population, drawn, found, 0.05) == max(total for total in range(61) if chance(total) > 0.05)


def test_the_known_sample_sizes():
    assert [bounds.fewest_to_certify(10**7, error, 0.05) for error in (0.05, 0.01)] == [59, 299]
    assert sum(bounds.RISKS) == pytest.approx(0.05)


@pytest.mark.parametrize("slope", [0, 0.1])
def test_extending_until_it_passes_is_still_safe(slope):
    """The worst case: errors just over the bound at every threshold, or rising through it."""
    random, size, ends = np.random.default_rng(0), 3000, [150, 300, 450, 600, 750]
    confidence = np.linspace(1, 0.5, size)
    wrong = np.diff(np.floor(np.cumsum(np.linspace(0.052 - slope / 3, 0.052 + slope, size)) + 0.99), prepend=0) > 0
    thresholds, sizes = bounds.thresholds_of(confidence)
    frame, broken, missed = Frame(thresholds=thresholds, sizes=sizes, uniform=ends), 0, 0
    for _ in range(200):
        drawn, rest = np.split(random.permutation(size), ends[-1:])
        position, yes = np.arange(ends[-1]), np.ones(ends[-1], bool)
        answers = Answers(
            position, position, confidence[drawn], position, ~yes, yes, yes[:, None], ~wrong[drawn, None], True, False
        )
        if certified := certify(frame, answers, 0.05):
            broken += wrong[rest][confidence[rest] >= certified.threshold].mean() > 0.05
        low, high = interval(size, ends, position, ~wrong[drawn], yes)
        missed += not low <= 1 - wrong.mean() <= high
    assert broken <= 15 and missed <= 15  # 10 are allowed for, and a count of 200 strays by 3


def test_a_surer_model_needs_a_smaller_audit_and_a_hopeless_one_none():
    sure, unsure, hopeless = (
        planning.best_size(np.linspace(low, high, 80), 10_000, 0.05) for low, high in ((0.99, 1), (0.8, 1), (0.5, 0.6))
    )
    assert 63 <= sure[0] == sure[1] < unsure[0] < unsure[1] < 10_000 == hopeless[1]
