"""Named members of one extension point: the built-in ones, and those that other packages add."""

from collections.abc import Mapping
from functools import cached_property
from importlib.metadata import entry_points
from typing import Generic, TypeVar

from whichnext.shared.errors import Invalid

T = TypeVar("T")


def unknown(kind: str, name: str, known: list[str]) -> Invalid:
    return Invalid(f"There is no {kind} named {name!r}. Use one of: {', '.join(known)}.")


def cannot_serve(kind: str, name: str, task: str, able: list[str]) -> Invalid:
    return Invalid(f"The {kind} {name!r} cannot serve the task {task!r}. Use one of: {', '.join(able)}.")


class Registry(Generic[T]):
    def __init__(self, kind: str, group: str, built_in: Mapping[str, T]) -> None:
        self._kind = kind
        self._group = group
        self._built_in = built_in

    @cached_property
    def members(self) -> dict[str, T]:
        added = [point for point in entry_points(group=self._group) if point.name not in self._built_in]
        return {**self._built_in, **{point.name: point.load() for point in added}}

    def __getitem__(self, name: str) -> T:
        if name not in self.members:
            raise unknown(self._kind, name, list(self.members))
        return self.members[name]
