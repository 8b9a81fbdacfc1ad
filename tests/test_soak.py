"""The soak is too long to run here, but it must work, and its verdict must be able to fail."""

from benchmarks import soak


def test_the_soak_measures_a_server_and_notices_each_figure_that_climbs(tmp_path):
    (sample,) = soak.samples(tmp_path, seconds=0.1, rate=100)
    assert soak.growing(soak.quarters([sample] * 40)) == []
    for name in soak.SLACK:
        climbing = [sample | {name: sample[name] * (1 + step / 100) + step} for step in range(40)]
        assert soak.growing(soak.quarters(climbing)) == [name]
