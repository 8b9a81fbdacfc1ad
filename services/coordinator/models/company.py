"""Scoring in one go the files of callers that leave a crowded encoder one after another.

Between them the encoder would push the model out of the processor's cache, and fetching it costs more than using it.
Only a caller that has queued for long waits for company, and only for a part of that time, so the encoder never runs
dry and nobody waits at an idle server.
"""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, TypeVar

_CROWDED_SECONDS = 0.1  # in the encoder's queue; less may be just one image of an import
_SHARE = 1 / 3  # of the queueing beyond that
_LONGEST_WAIT = 0.1

A = TypeVar("A")
B = TypeVar("B")


@dataclass
class _Party:
    items: list[Any] = field(default_factory=list)
    results: Future[list[Any]] = field(default_factory=Future)


_lock = threading.Lock()
_gathering: dict[str, _Party] = {}


def together(key: str, queued: float, item: A, work: Callable[[Sequence[A]], list[B]]) -> B:
    """What `work` makes of `item`, perhaps in a call that others with this `key` share."""
    if queued <= _CROWDED_SECONDS:
        return work([item])[0]
    with _lock:
        party = _gathering.setdefault(key, own := _Party())
        place = len(party.items)
        party.items.append(item)
    if party is own:
        time.sleep(min(_SHARE * (queued - _CROWDED_SECONDS), _LONGEST_WAIT))
        with _lock:
            del _gathering[key]
        try:
            party.results.set_result(work(party.items))
        except Exception as error:
            party.results.set_exception(error)
    result: B = party.results.result()[place]
    return result
