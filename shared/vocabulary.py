"""Matching the names on another platform's form to a project's classes."""

from collections import Counter
from collections.abc import Iterable, Sequence

from whichnext.shared.api.base import folded


class Vocabulary:
    """A name is the class that it equals, or else the only one that a person would read as the same."""

    def __init__(self, form: Iterable[str], classes: Iterable[str]) -> None:
        self.classes = dict.fromkeys(classes)
        sizes = Counter(map(folded, self.classes))
        self._near = {folded(name): name for name in self.classes if sizes[folded(name)] == 1}
        exact_last = sorted(form, key=lambda name: name in self.classes)
        self.on_form = {ours: name for name in exact_last if (ours := self.ours(name))}  # by class

    def ours(self, name: str) -> str | None:
        return name if name in self.classes else self._near.get(folded(name))

    def suggested(self, label: str | None, tags: Sequence[str] | None) -> list[str]:
        """As much of a suggestion as the form can show, in its words."""
        return [self.on_form[name] for name in ([label] if tags is None else tags) if name in self.on_form]
