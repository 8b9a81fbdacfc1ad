"""CVAT as a platform: one task for each batch, with our suggestions as tags."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, takewhile
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

import httpx

from whichnext.client.project import Project
from whichnext.connectors.ledger import Answer, Ledger, Task
from whichnext.connectors.platform import Changes, Link, Offer
from whichnext.connectors.remote import Remote, credential, seconds
from whichnext.shared.api.projects import Status
from whichnext.shared.errors import Invalid, Unavailable, listing

TOKEN_VARIABLE = "CVAT_ACCESS_TOKEN"

_ADVICE = f"Set {TOKEN_VARIABLE}, or CVAT_USERNAME and CVAT_PASSWORD; and give --organization if the project is in one."
_LABEL_LENGTH = 64
_QUALITY = 95  # of the JPEGs that annotators see
_SUGGESTED = "auto"  # a tag's `source`
_PREPARING_SECONDS = 600


class Cvat:
    def __init__(self, url: str, token: str | tuple[str, str], batch: int, organization: str | None = None) -> None:
        """`token` is a personal access token, or a user name and password."""
        headers = {"X-Organization": quote(organization)} if organization else {}
        self.remote, self.task_size = Remote("CVAT", url, _ADVICE, headers), batch
        if isinstance(token, tuple):
            self.remote.http.auth = httpx.BasicAuth(*token)
        else:
            self.remote.http.headers["Authorization"] = f"Bearer {credential(token, TOKEN_VARIABLE)}"

    def projects(self, title: str) -> Iterable[Mapping[str, Any]]:
        return [project for project in self.remote.pages("/api/projects", name=title) if project["name"] == title]

    def create(self, title: str, ours: Status) -> int:
        return int(self.remote.call("POST", "/api/projects", json={"name": title, "labels": _tags(ours.classes)})["id"])

    def open(self, number: int, ours: Status | None) -> Link:
        self._number, self._multi = number, ours is not None and ours.task == "multi"
        created = int(seconds(self.remote.get(f"/api/projects/{number}")["created_date"]))
        return Link(f"cvat {number}.{created}", f"{str(self.remote.url).rstrip('/')}/projects/{number}", None)

    def form(self) -> list[str]:
        labels = self.remote.pages("/api/labels", project_id=self._number, sort="id")
        self._labels: dict[int, str] = {
            label["id"]: label["name"] for label in labels if label["type"] in ("tag", "any")
        }
        return list(self._labels.values())

    def extend_form(self, names: Sequence[str]) -> None:
        if tags := _tags(names):
            self.remote.call("PATCH", f"/api/projects/{self._number}", json={"labels": tags})
        if long := [repr(name) for name in names if len(name) > _LABEL_LENGTH]:
            raise Invalid(f"CVAT takes names of up to {_LABEL_LENGTH} characters. Rename {listing(long)}.")

    def changes(self, project: Project, ledger: Ledger, since: float | None) -> Iterator[Changes]:
        self._owner = project.name
        if since is None:
            self._recover(ledger)
        jobs = self.remote.pages("/api/jobs", project_id=self._number, type="annotation", sort="-updated_date")
        seen = set()
        for job in takewhile(lambda job: since is None or seconds(job["updated_date"]) > since, jobs):
            seen.add(job["task_id"])
            task = ledger.tasks.get(job["task_id"])
            if task and (task.revision != job["updated_date"] or (since is None and task.problems)):
                yield {job["task_id"]: self._read(task, job)}
        for number, task in list(ledger.tasks.items()):
            if number not in seen and (since is None or task.open) and not self.remote.exists(f"/api/tasks/{number}"):
                yield {number: None}

    def offer(self, ledger: Ledger, offers: Iterable[Offer]) -> None:
        """The task bears a name that says it is unfinished until all its parts are there."""
        offers = iter(offers)
        if (first := next(offers, None)) is None:
            return
        number = self.remote.call("POST", "/api/tasks", json={"name": self._unfinished, "project_id": self._number})[
            "id"
        ]
        path, task, names = f"/api/tasks/{number}/data/", Task(), []
        self.remote.call("POST", path, headers={"Upload-Start": "true"})
        for index, offer in enumerate(chain([first], offers)):
            stem = re.sub(r"[^\w-]", "_", PurePosixPath(offer.image).stem)[:40]
            names.append(f"{index:04}-{stem}{offer.suffix}")
            form = {"data": {"image_quality": _QUALITY}, "files": {"client_files[0]": (names[-1], offer.picture)}}
            self.remote.call("POST", path, headers={"Upload-Multiple": "true"}, **form)
            task.images.append(offer.image)
            task.suggestions.append(offer.suggestion)
        ledger.save({number: task})
        order = {"image_quality": _QUALITY, "sorting_method": "predefined", "upload_file_order": names}
        self._wait_for(self.remote.call("POST", path, headers={"Upload-Finish": "true"}, json=order)["rq_id"])
        self._finish(ledger, number)

    @property
    def _unfinished(self) -> str:
        return f"{self._owner} (whichnext is preparing this batch)"

    def _wait_for(self, request: str) -> None:
        deadline = time.monotonic() + _PREPARING_SECONDS
        while (state := self.remote.get(f"/api/requests/{quote(request, safe='')}"))["status"] != "finished":
            if state["status"] == "failed" or time.monotonic() > deadline:
                cause = state["message"] or state["status"]
                raise Unavailable(f"CVAT did not prepare the batch ({cause}). Check its import worker.")
            time.sleep(0.25)

    def _finish(self, ledger: Ledger, number: int) -> None:
        """Suggestions never overwrite work that someone has begun."""
        task, path = ledger.tasks[number], f"/api/tasks/{number}"
        ids = {name: label for label, name in self._labels.items()}
        tags = [
            {"frame": frame, "label_id": ids[name], "source": _SUGGESTED, "attributes": []}
            for frame, names in enumerate(task.suggestions)
            for name in names
            if name in ids
        ]
        untouched = all(job["state"] == "new" for job in self.remote.pages("/api/jobs", task_id=number))
        if tags and untouched and not self.remote.get(f"{path}/annotations/")["tags"]:
            self.remote.call("PATCH", f"{path}/annotations/", params={"action": "create"}, json={"tags": tags})
        ledger.save({number: task.model_copy(update={"suggestions": []})})
        self.remote.call("PATCH", path, json={"name": f"{self._owner}, batch {number}"})

    def _recover(self, ledger: Ledger) -> None:
        """Finish the tasks that a crash left with their images, and delete those that it left without."""
        for task in list(self.remote.pages("/api/tasks", project_id=self._number, name=self._unfinished)):
            if task["name"] != self._unfinished:
                continue
            if not task["jobs"]["count"]:
                ledger.save({task["id"]: None})
                self.remote.call("DELETE", f"/api/tasks/{task['id']}")
            elif task["id"] in ledger.tasks:
                self._finish(ledger, task["id"])

    def _read(self, task: Task, job: Mapping[str, Any]) -> Task:
        """A job that moves on to review is `new` again, and its labels stand until it is completed or rejected."""
        now = task.model_copy(update={"revision": job["updated_date"], "problems": []}, deep=True)
        if job["state"] not in ("completed", "rejected"):
            return now
        now.answers = []
        if job["state"] == "completed":
            tags = defaultdict(list)
            for tag in self.remote.get(f"/api/jobs/{job['id']}/annotations/")["tags"]:
                tags[tag["frame"]].append(tag)
            deleted = self.remote.get(f"/api/tasks/{job['task_id']}/data/meta")["deleted_frames"]
            annotator, at = (job["assignee"] or {}).get("username", self.remote.name), seconds(job["created_date"])
            for frame, image in enumerate(task.images):
                names = None if frame in deleted else self._names(tags[frame])
                now.answers.append(Answer(image=image, annotator=annotator, names=names, at=at))
        return now

    def _names(self, tags: list[dict[str, Any]]) -> list[str]:
        """Where there can be only one, a person's own tag beats a suggestion that they left in place."""
        if not self._multi:
            tags = [tag for tag in tags if tag.get("source") != _SUGGESTED] or tags
        return sorted({self._labels.get(tag["label_id"], f"label {tag['label_id']}") for tag in tags})


def _tags(names: Sequence[str]) -> list[dict[str, str]]:
    return [{"name": name, "type": "tag"} for name in names if len(name) <= _LABEL_LENGTH]
