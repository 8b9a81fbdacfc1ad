"""A small thread-safe cache for things that are slow to make."""

import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Iterator
from functools import cache
from typing import Any, Generic, TypeVar
from weakref import WeakSet

T = TypeVar("T")

_STORE_FOLDERS = ("projects/", "encoders/")
_SLOT_BYTES = 100_000  # for its key and its small parts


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
        with slot.lock:
            if not slot.made:
                try:
                    slot.made.append(make())
                finally:
                    with self._lock:
                        self._trim()
            return slot.made[0]

    def evict(self, gone: Callable[[str], bool]) -> int:
        with self._lock:
            keys = list(self._slots)
        stale = [key for key in keys if self._anonymous or any(map(gone, _store_keys(key)))]
        with self._lock:
            for key in stale:
                self._slots.pop(key, None)
        return len(stale)

    def _trim(self) -> None:
        while len(self._slots) > self._capacity:
            self._slots.popitem(last=False)


class PerProject(Recent[T]):
    """`capacity` values for each project, within `megabytes` for all, so that many small projects fit at once.

    The bound is applied when a value is added. It spares the project that was used last.
    """

    def __init__(self, capacity: int, megabytes: float, weigh: Callable[[T], int]) -> None:
        super().__init__(capacity)
        self._most_bytes, self._weigh = megabytes * 2**20, weigh

    def _trim(self) -> None:
        counts: Counter[str] = Counter()
        total = 0
        for key, slot in [*reversed(self._slots.items())]:
            project = "/".join(next(_store_keys(key), "").split("/")[:2])
            counts[project] += 1
            if counts[project] <= self._capacity:
                total += _SLOT_BYTES + sum(map(self._weigh, slot.made))
            if counts[project] > self._capacity or (total > self._most_bytes and project != next(iter(counts))):
                del self._slots[key]


class lazy(Generic[T]):
    """`functools.cached_property` without its lock, which in Python 3.11 all instances of a class wait for."""

    def __init__(self, make: Callable[[Any], T]) -> None:
        self._make = make

    def __get__(self, instance: object, owner: type | None = None) -> T:
        if instance is None:
            raise AttributeError(self._make.__name__)
        value = vars(instance)[self._make.__name__] = self._make(instance)
        return value


def bytes_in(*holders: object) -> int:
    """Of the arrays among these, among their attributes, and in dictionaries among those."""
    parts = [part for one in holders for part in (one, *getattr(one, "__dict__", {}).values())]
    parts += [inner for part in parts if isinstance(part, dict) for inner in part.values()]
    return sum(getattr(part, "nbytes", 0) for part in parts)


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
