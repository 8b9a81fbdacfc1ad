"""Reading what changed among a Label Studio project's tasks."""

import json
import random
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from whichnext.client.project import Project
from whichnext.client.scope import parts
from whichnext.connectors import label_studio_images
from whichnext.connectors.ledger import Answer, Ledger, Task
from whichnext.connectors.platform import Changes
from whichnext.connectors.remote import PAGE, Remote, seconds
from whichnext.shared.api.base import moment
from whichnext.shared.errors import BadImage, Conflict, Forbidden, NotFound
from whichnext.shared.label_form import Form
from whichnext.shared.label_studio import ID_KEY

MODEL_VERSION = "whichnext"  # never changes: only predictions of the project's one version fill in the form
MARK = "whichnext"  # in the `meta` of the tasks that we made

_REVISIONS_PAGE = 2_000
_RETRIED = 8


class TaskReader:
    def __init__(self, remote: Remote, number: int) -> None:
        self._remote = remote
        self._number = number
        self._retried = False
        self._user = cache(self._user_name)

    def changes(self, project: Project, ledger: Ledger, form: Form, since: float | None) -> Iterator[Changes]:
        def differing(revisions: dict[int, str], anyway: Iterable[int]) -> Iterator[Changes]:
            stale = {n for n, now in revisions.items() if n not in ledger.tasks or ledger.tasks[n].revision != now}
            return (self._read(project, ledger, form, part) for part in parts(sorted(stale.union(anyway)), PAGE))

        if since is not None:
            yield from differing(self._revisions(since), [n for n, task in ledger.tasks.items() if not task.revision])
            if self._list({}, page_size=1, include="id")["total"] == len(ledger.tasks):
                return
        revisions = self._revisions(None)
        yield from differing(revisions, self._doubtful(ledger) if since is None else ())
        for deleted in parts([number for number in ledger.tasks if number not in revisions], PAGE):
            yield dict.fromkeys(deleted)

    def _doubtful(self, ledger: Ledger) -> list[int]:
        """Failed downloads are all tried again at the start, but later only a few: they may be many, and slow."""
        failed = [number for number, task in ledger.tasks.items() if not task.images]
        if self._retried:
            failed = random.sample(failed, min(len(failed), _RETRIED))
        self._retried = True
        return failed + [n for n, task in ledger.tasks.items() if task.images and (task.open or task.problems)]

    def _list(self, query: dict[str, Any], **more: Any) -> Any:
        """In order of id."""
        return self._remote.get("/api/tasks", project=self._number, query=json.dumps(query), resolve_uri=False, **more)

    def _revisions(self, since: float | None) -> dict[int, str]:
        """Each page starts after the last id seen, so a deletion meanwhile hides no task."""
        found: dict[int, str] = {}
        while True:
            rules = [_above("id", "Number", max(found, default=0))]
            if since is not None:
                rules.append(_above("updated_at", "Datetime", f"{moment(since):%Y-%m-%dT%H:%M:%S.%fZ}"))
            query = {"filters": {"conjunction": "and", "items": rules}}
            page = self._list(query, page_size=_REVISIONS_PAGE, include="id,updated_at")
            found |= {task["id"]: task["updated_at"] for task in page["tasks"]}
            if len(page["tasks"]) >= page["total"]:
                return found

    def _read(self, project: Project, ledger: Ledger, form: Form, numbers: Sequence[int]) -> Changes:
        listed = self._list({"selectedItems": {"all": False, "included": numbers}}, page_size=PAGE, fields="all")
        images: dict[int, str | BadImage] = {}
        addresses: dict[int, str] = {}
        for task in listed["tasks"]:
            known, data = ledger.tasks.get(task["id"]), task["data"]
            if known and known.images:
                images[task["id"]] = known.images[0]
            elif ID_KEY in data:
                _check_owner(project, task)
                images[task["id"]] = str(data[ID_KEY])
            else:
                addresses[task["id"]] = str(data.get(form.data_key) or data.get("$undefined$"))
        images |= label_studio_images.take(project, self._remote, addresses)
        ranked = is_ranked(ledger)
        return {task["id"]: self._task(task, images[task["id"]], form, ranked) for task in listed["tasks"]}

    def _task(self, task: dict[str, Any], image: str | BadImage, form: Form, ranked: bool) -> Task:
        if isinstance(image, BadImage):
            return Task(revision=task["updated_at"], queued=False, foreign=True, problems=[str(image)])
        answers = [
            Answer(
                image=image,
                annotator=self._user(annotation["completed_by"]),
                names=None if annotation["was_cancelled"] else form.chosen(annotation["result"] or ()),
                at=seconds(annotation["updated_at"]),
            )
            for annotation in task["annotations"]
        ]
        ours = _mark(task) is not None
        queued = (ours and not ranked) or any(p["model_version"] == MODEL_VERSION for p in task["predictions"])
        return Task(images=[image], revision=task["updated_at"], queued=queued, foreign=not ours, answers=answers)

    def _user_name(self, user: int | None) -> str:
        if user is None:
            return self._remote.name
        try:
            return str(self._remote.get(f"/api/users/{user}/")["email"])
        except (NotFound, Forbidden):
            return f"{self._remote.name} user {user}"


def is_ranked(ledger: Ledger) -> bool:
    """Tasks of others stand in the queue, so ours cannot come in order of id."""
    return any(task.foreign and not task.answers for task in ledger.tasks.values())


def _mark(task: dict[str, Any]) -> Any:
    return task["meta"].get(MARK) if isinstance(task["meta"], dict) else None


def _check_owner(project: Project, task: dict[str, Any]) -> None:
    """The same id may be another picture in another project."""
    if isinstance(mark := _mark(task), dict) and mark.get("project") != project.name:
        raise Conflict(
            f"Task {task['id']} there came from the project {mark.get('project')!r}, not {project.name!r}. "
            "Give that --project, or another --title."
        )


def _above(column: str, kind: str, value: object) -> dict[str, object]:
    return {"filter": f"filter:tasks:{column}", "operator": "greater", "type": kind, "value": value}
