"""Asking a project what to label, and telling it."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from whichnext.client.files import StrPath
from whichnext.client.scope import Scope, body, listed, parts
from whichnext.shared import limits
from whichnext.shared.api.labelling import (
    Accepted,
    AnnotatorInfo,
    AnnotatorList,
    Batch,
    BatchRequest,
    Disagreements,
    LabelEvent,
    LabelHistory,
    LabelItem,
    Labels,
    Leases,
    Release,
    Renewal,
)

Answers = Mapping[str, str | Iterable[str]] | Iterable[LabelItem]


class Labelling(Scope):
    def next_batch(
        self,
        n: int = 10,
        *,
        annotator: str | None = None,
        strategy: str | None = None,
        strategy_options: Mapping[str, Any] | None = None,
        lease_seconds: float | None = None,
        prefix: str | None = None,
        added_after: datetime | None = None,
        further_opinions: bool = True,
        wait: bool = False,
    ) -> Batch:
        """Reserves what it returns. With `wait`, the choice is made by a model that holds every label."""
        how = {"strategy": strategy, "strategy_options": strategy_options, "prefix": prefix, "added_after": added_after}
        request = body(
            BatchRequest,
            n=n,
            annotator=annotator,
            lease_seconds=lease_seconds,
            further_opinions=further_opinions,
            **how,
        )
        return self._post(Batch, "/next-batch", request, query={"wait": wait})

    def renew(
        self, ids: Sequence[str] | None = None, *, annotator: str | None = None, lease_seconds: float | None = None
    ) -> Leases:
        """Without `ids`, all that the annotator holds."""
        request = body(Renewal, ids=ids, annotator=annotator, lease_seconds=lease_seconds)
        return self._post(Leases, "/leases/renew", request)

    def release(self, ids: Sequence[str] | None = None, *, annotator: str | None = None) -> Leases:
        return self._post(Leases, "/leases/release", body(Release, ids=ids, annotator=annotator))

    def label(self, answers: Answers, *, annotator: str | None = None, final: bool = False) -> int:
        """A mapping from id to a class or to a list of tags. Each 20,000 are saved together or not at all."""
        items = [_item(*pair) for pair in answers.items()] if isinstance(answers, Mapping) else list(answers)
        requests = (
            body(Labels, labels=part, annotator=annotator, final=final)
            for part in parts(items, limits.ITEMS_PER_REQUEST)
        )
        return sum(self._post(Accepted, "/labels", request).accepted for request in requests)

    def skip(self, ids: str | Sequence[str], *, annotator: str | None = None) -> int:
        return self.label([body(LabelItem, id=image_id, skip=True) for image_id in listed(ids)], annotator=annotator)

    def undo(self, image_id: str, *, annotator: str | None = None) -> None:
        """Withdraw one annotator's label or skip, or everyone's."""
        self._delete("/labels", id=image_id, annotator=annotator)

    def history(self, image_id: str) -> list[LabelEvent]:
        return self._get(LabelHistory, "/labels", id=image_id).items

    def export(
        self,
        to: StrPath,
        *,
        format: str = "csv",
        include: Literal["human", "auto", "all"] = "human",
        audit: int | None = None,
    ) -> Path:
        return self._download("/export", to, format=format, include=include, audit=audit)

    def disagreements(self, limit: int | None = None) -> Disagreements:
        """Settle one with `label(..., final=True)`."""
        return self._get(Disagreements, "/disagreements", limit=limit)

    def annotators(self) -> list[AnnotatorInfo]:
        return self._get(AnnotatorList, "/annotators").items


def _item(image_id: str, answer: str | Iterable[str]) -> LabelItem:
    if isinstance(answer, Iterable) and not isinstance(answer, str):
        return body(LabelItem, id=image_id, labels=list(answer))
    return body(LabelItem, id=image_id, label=answer)
