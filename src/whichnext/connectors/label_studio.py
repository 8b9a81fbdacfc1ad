"""Label Studio as a platform: one task for each image."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from whichnext.client.project import Project
from whichnext.connectors.label_studio_access import sign_in
from whichnext.connectors.label_studio_tasks import MARK, MODEL_VERSION, TaskReader, is_ranked
from whichnext.connectors.ledger import Ledger, Task
from whichnext.connectors.platform import Changes, Link, Offer
from whichnext.connectors.remote import seconds
from whichnext.shared import label_form
from whichnext.shared.api.projects import Status
from whichnext.shared.label_studio import ID_KEY, connection_name

_BY_ID = "Sequential sampling"
_BY_SCORE = "Uncertainty sampling"  # lowest first, among predictions of the project's version
_SHORTEST_TITLE = 3


class LabelStudio:
    task_size = 1

    def __init__(self, url: str, token: str) -> None:
        self.remote = sign_in(url, token)

    def projects(self, title: str) -> Iterable[Mapping[str, Any]]:
        title = _long_enough(title)
        return [p for p in self.remote.pages("/api/projects/", title=title, include="id,title") if p["title"] == title]

    def create(self, title: str, ours: Status) -> int:
        settings = {"title": _long_enough(title), "label_config": _new_form(ours), "sampling": _BY_ID}
        return int(self.remote.call("POST", "/api/projects/", json=settings)["id"])

    def open(self, number: int, ours: Status | None) -> Link:
        self._path, self._reader = f"/api/projects/{number}", TaskReader(self.remote, number)
        project = self.remote.get(f"{self._path}/")
        if ours and ours.classes and label_form.is_blank(project["label_config"]):
            self._change(label_config=_new_form(ours))
        self.form()
        return Link(
            connection_name(f"{number}.{int(seconds(project['created_at']))}"),
            f"{str(self.remote.url).rstrip('/')}/projects/{number}/data",
            "multi" if self._form.multiple else "single",
        )

    def form(self) -> list[str]:
        fields = "label_config,sampling,model_version"
        self._settings = self.remote.get(f"{self._path}/", include=fields)
        self._form = label_form.read(self._settings["label_config"] or "<View/>")
        return list(self._form.choices.values())

    def extend_form(self, names: Sequence[str]) -> None:
        self._change(label_config=label_form.extended(self._settings["label_config"], names))

    def changes(self, project: Project, ledger: Ledger, since: float | None) -> Iterator[Changes]:
        self._owner = project.name
        yield from self._reader.changes(project, ledger, self._form, since)
        if is_ranked(ledger) and any(task.open for task in ledger.tasks.values()):
            self._keep_order(ledger, predicted=False)

    def offer(self, ledger: Ledger, offers: Iterable[Offer]) -> None:
        """An image that already has a task is moved up by a prediction. Any other gets a task, with a copy of it."""
        ranked, place = is_ranked(ledger), sum(task.queued for task in ledger.tasks.values())
        unchosen = {t.images[0]: n for n, t in ledger.tasks.items() if t.images and not t.queued and not t.answers}
        tasks: list[dict[str, Any]] = []
        predictions: list[dict[str, Any]] = []
        for index, offer in enumerate(offers, place):
            # Places stay above every confidence, so that tasks queued before the ranking began come first.
            score = 1 - 1 / (1_000 + index) if ranked else min(offer.confidence or 0, 0.99)
            prediction = {"result": self._form.result(offer.suggestion), "score": score, "model_version": MODEL_VERSION}
            if offer.image in unchosen:
                predictions.append({**prediction, "task": unchosen[offer.image]})
                continue
            data = {self._form.data_key: self._upload(offer), ID_KEY: offer.image}
            meta = {MARK: {"project": self._owner, "reason": offer.reason}}
            tasks.append({"data": data, "meta": meta, "predictions": [prediction] * (ranked or bool(offer.suggestion))})
        if predictions:
            # A prediction does not count as a change of its task, so have those tasks read again.
            chosen = {"revision": "", "queued": True}
            ledger.save({p["task"]: ledger.tasks[p["task"]].model_copy(update=chosen) for p in predictions})
        if tasks:
            predictions += self._import(ledger, tasks)
        if predictions:
            self.remote.call("POST", f"{self._path}/import/predictions", json=predictions)
        self._keep_order(ledger, predicted=bool(predictions) or any(task["predictions"] for task in tasks))

    def _import(self, ledger: Ledger, tasks: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Returns the predictions still to be sent: Label Studio drops them all if it had to wait for its database."""
        made = self.remote.call("POST", f"{self._path}/import", params={"return_task_ids": True}, json=tasks)
        numbered = dict(zip(made["task_ids"], tasks, strict=True))
        ledger.save({number: Task(images=[task["data"][ID_KEY]]) for number, task in numbered.items()})
        if made["prediction_count"]:
            return []
        return [{**p, "task": number} for number, task in numbered.items() for p in task["predictions"]]

    def _upload(self, offer: Offer) -> str:
        """Label Studio then serves the picture, so annotators need no way to reach whichnext."""
        files = {"file": (f"image{offer.suffix}", offer.picture)}
        made = self.remote.call("POST", f"{self._path}/import", params={"commit_to_project": False}, files=files)
        stored = self.remote.get(f"/api/import/file-upload/{made['file_upload_ids'][0]}")
        return f"{self.remote.url.path.rstrip('/')}/data/{stored['file']}"

    def _keep_order(self, ledger: Ledger, *, predicted: bool) -> None:
        """A version can be chosen only once a prediction has it."""
        ranked = is_ranked(ledger)
        wanted: dict[str, Any] = {"sampling": _BY_SCORE if ranked else _BY_ID}
        if ranked or predicted:
            wanted["model_version"] = MODEL_VERSION
        if differing := {name: value for name, value in wanted.items() if self._settings[name] != value}:
            self._change(**differing)

    def _change(self, **settings: Any) -> None:
        self._settings = self.remote.call("PATCH", f"{self._path}/", json=settings)


def _new_form(ours: Status) -> str:
    return label_form.new(ours.classes, multiple=ours.task == "multi")


def _long_enough(title: str) -> str:
    return title if len(title) >= _SHORTEST_TITLE else f"{title} (whichnext)"
