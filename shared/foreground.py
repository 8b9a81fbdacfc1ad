"""Sharing this process's cores between the encoder and the work that callers wait for.

Background embedding stands aside for `foreground` work. Any other matrix product runs on one thread while the encoder
has the cores, since BLAS would spin for milliseconds on each until its other threads got one.
"""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_active = Counter[str]()
_narrowed = ExitStack()


def foreground() -> AbstractContextManager[None]:
    return _counted("foreground")


def encoding() -> AbstractContextManager[None]:
    return _counted("encoding")


def is_active() -> bool:
    return _active["foreground"] > 0


@contextmanager
def _counted(kind: str) -> Iterator[None]:
    _change(kind, 1)
    try:
        yield
    finally:
        _change(kind, -1)


def _change(kind: str, step: int) -> None:
    with _lock:
        before = _is_crowded()
        _active[kind] += step
        if not _is_crowded():
            _narrowed.close()
        elif not before:
            _narrowed.enter_context(_blas().limit(limits=1))


def _is_crowded() -> bool:
    return _active["encoding"] > 0 and not is_active()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
