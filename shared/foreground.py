"""Whether a caller is waiting for this process's cores, so that background embedding can stand aside."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.Lock()
_active = 0


@contextmanager
def foreground() -> Iterator[None]:
    global _active
    with _lock:
        _active += 1
    try:
        yield
    finally:
        with _lock:
            _active -= 1


def is_active() -> bool:
    return _active > 0
