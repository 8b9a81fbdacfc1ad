"""One project, and all that can be done with it."""

from collections.abc import Sequence
from typing import Any

from whichnext.client.audits import Audits
from whichnext.client.detection import Detection
from whichnext.client.exchange import Exchange
from whichnext.client.labelling import Labelling
from whichnext.client.models import Models
from whichnext.client.overview import Overview
from whichnext.client.platforms import Platforms
from whichnext.client.pool import Pool
from whichnext.client.quality import Quality
from whichnext.client.scope import body, segment
from whichnext.shared.api.allowances import Allowance
from whichnext.shared.api.projects import (
    ClassChoice,
    ClassInfo,
    ClassList,
    ClassMerge,
    ClassRename,
    ProjectChange,
    Status,
)
from whichnext.shared.contracts.wire import Task
from whichnext.shared.options import parse


class Project(Audits, Pool, Detection, Exchange, Labelling, Models, Overview, Platforms, Quality):
    def configure(
        self,
        *,
        classes: Sequence[str] | None = None,
        task: Task | None = None,
        encoder: str | None = None,
        **settings: Any,
    ) -> Status:
        """Create or update. It takes every field of `ProjectChange`; what is left out stays as it is."""
        named = {"classes": classes, "task": task, "encoder": encoder}
        change = parse(ProjectChange, settings | {name: value for name, value in named.items() if value is not None})
        return self._session.call(Status, "PUT", self._path, change)

    def delete(self) -> None:
        """With its labels, models and stored files."""
        self._delete("")

    def allowance(self) -> Allowance:
        return self._get(Allowance, "/allowance")

    def allow(self, **allowance: Any) -> Allowance:
        """Set `roots`, `images` or `bytes`. What is left out stays as it is, and None lifts a limit."""
        return self._session.call(Allowance, "PUT", f"{self._path}/allowance", parse(Allowance, allowance))

    def classes(self) -> list[ClassInfo]:
        return self._get(ClassList, "/classes").items

    def rename_class(self, name: str, to: str) -> None:
        self._post(ClassList, "/classes/rename", body(ClassRename, name=name, to=to))

    def merge_class(self, name: str, into: str) -> None:
        self._post(ClassList, "/classes/merge", body(ClassMerge, name=name, into=into))

    def relabel_class(self, name: str) -> None:
        """Its images return to the pool."""
        self._post(ClassList, "/classes/relabel", body(ClassChoice, name=name))

    def remove_class(self, name: str) -> None:
        self._delete(f"/classes/{segment(name)}")
