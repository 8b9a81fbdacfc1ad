"""A few places to work in, which threads get in order of arrival and pass on when others wait."""

import threading
import time
from collections import deque

TURN_SECONDS = 2.0


class Places:
    def __init__(self, count: int) -> None:
        self._free = count
        self._waiting: deque[threading.Event] = deque()
        self._lock = threading.Lock()

    def take(self) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            self._waiting.append(mine := threading.Event())
        mine.wait()

    def leave(self) -> None:
        with self._lock:
            if self._waiting:
                self._waiting.popleft().set()
            else:
                self._free += 1


class _Turn(threading.local):
    places: Places | None = None
    since = 0.0


_turn = _Turn()


def begin(places: Places) -> None:
    """This thread now works in a place that was taken for it."""
    _turn.places, _turn.since = places, time.monotonic()


def give_way() -> None:
    """If this thread has had its turn, let those that wait go first. Call outside any write."""
    if (places := _turn.places) and time.monotonic() - _turn.since > TURN_SECONDS:
        places.leave()
        places.take()
        begin(places)
