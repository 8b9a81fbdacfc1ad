"""Grouping files into calls of a bounded size."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from whichnext.shared import limits

_CALL_BYTES = 64 * limits.MIB

K = TypeVar("K")
V = TypeVar("V")


def in_calls(files: Iterable[tuple[K, V]], most: int = 64) -> Iterator[list[tuple[K, V]]]:
    """Each file is a name and its bytes, or what stands for them. Only one call's worth is drawn at a time."""
    call, size = [], 0
    for name, content in files:
        call.append((name, content))
        size += len(content) if isinstance(content, bytes) else 0
        if len(call) == most or size >= _CALL_BYTES:
            yield call
            call, size = [], 0
    if call:
        yield call
