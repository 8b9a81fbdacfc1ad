import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.client import until
from whichnext.services.feature_extraction.streams import Streams


@pytest.mark.parametrize(("urgent", "before"), [(False, 1), (True, 2)], ids=["an import", "a large request"])
def test_one_urgent_item_does_not_wait_for_many_others(urgent, before):
    streams, done, busy, free = Streams(1), [], threading.Event(), threading.Event()

    def work(item):
        busy.set()
        free.wait(30)
        done.append(item)

    with ThreadPoolExecutor(2) as callers:
        callers.submit(streams.map, work, range(50), urgent=urgent)
        until(lambda: busy.is_set() and streams._queue.qsize() == 49)
        callers.submit(streams.map, work, ["waiting"])
        until(lambda: streams._queue.qsize() == 50)
        free.set()
    assert done == [*range(before), "waiting", *range(before, 50)]
