"""Callers that have queued at the encoder share one pass through the model."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from whichnext.services.coordinator.models import company


def crowd(keys, queued, work):
    with ThreadPoolExecutor(len(keys)) as threads:
        return [threads.submit(company.together, key, queued, (key, n), work) for n, key in enumerate(keys)]


@pytest.mark.parametrize(("queued", "shared"), [(0.05, False), (5, True)])
def test_each_caller_gets_its_own_results_and_only_a_crowd_shares_a_pass(queued, shared):
    passes, keys = [], ["one", "other"] * 8

    def work(items):
        passes.append(list(items))
        return [str(item) for item in items]

    results = [caller.result() for caller in crowd(keys, queued, work)]
    assert results == [str((key, n)) for n, key in enumerate(keys)]
    assert all(len({key for key, _ in items}) == 1 for items in passes)
    assert (len(passes) < len(keys)) == shared


def test_a_failed_pass_fails_all_its_callers_and_no_later_one():
    assert [type(caller.exception()) for caller in crowd(["one"] * 4, 5, lambda _: 1 / 0)] == [ZeroDivisionError] * 4
    assert company.together("one", 0.11, 1, list) == 1
