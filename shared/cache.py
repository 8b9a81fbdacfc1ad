"""A small thread-safe cache for things that are slow to make."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from functools import cache
from typing import Any, Generic, TypeVar
from weakref import WeakSet

T = TypeVar("T")

_STORE_FOLDERS = ("projects/", "encoders/")


class _Slot(Generic[T]):
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.made: list[T] = []


class Recent(Generic[T]):
    """The most recently used values. Callers that want the same missing value share one making of it.

    So that `evict` can erase a project's data, a key is or holds the store key of what its value was made from.
    An `anonymous` cache holds users' data that no stored file stands for, and is emptied by every eviction.
    """

    def __init__(self, capacity: int, *, anonymous: bool = False) -> None:
        self._capacity = capacity
        self._anonymous = anonymous
        self._slots: OrderedDict[Hashable, _Slot[T]] = OrderedDict()
        self._lock = threading.Lock()
        with _registering:
            _CACHES.add(self)

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            slot = self._slots.setdefault(key, _Slot())
            self._slots.move_to_end(key)
            if len(self._slots) > self._capacity:
                self._slots.popitem(last=False)
        with slot.lock:
            if not slot.made:
                slot.made.append(make())
            return slot.made[0]

    def evict(self, gone: Callable[[str], bool]) -> int:
        with self._lock:
            keys = list(self._slots)
        stale = [key for key in keys if self._anonymous or any(map(gone, _store_keys(key)))]
        with self._lock:
            for key in stale:
                self._slots.pop(key, None)
        return len(stale)


_CACHES: WeakSet[Recent[Any]] = WeakSet()
_registering = threading.Lock()


def evict(gone: Callable[[str], bool]) -> int:
    """From every cache of this process, drop what was made from a stored file that is `gone`. Gives the count."""
    with _registering:
        caches = list(_CACHES)
    asked_once = cache(gone)
    return sum(one.evict(asked_once) for one in caches)


def _store_keys(key: Hashable) -> Iterator[str]:
    if isinstance(key, tuple):
        for part in key:
            yield from _store_keys(part)
    elif isinstance(key, str) and key.startswith(_STORE_FOLDERS):
        yield key
