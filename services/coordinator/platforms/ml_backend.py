"""Predictions for Label Studio's tasks. They come from images already in the pool: no URL is ever fetched."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from pydantic import BaseModel, Field
from sqlalchemy import select

from whichnext.services.coordinator.auditing import blind
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.db.schema import images
from whichnext.services.coordinator.images import pool
from whichnext.services.coordinator.models import predictions
from whichnext.services.coordinator.models.trainer import Trainer
from whichnext.services.coordinator.platforms import connections
from whichnext.shared import label_form, label_studio, limits
from whichnext.shared.api.base import Items, printable
from whichnext.shared.api.models import PredictInput, Prediction
from whichnext.shared.errors import Conflict
from whichnext.shared.vocabulary import Vocabulary

_UPLOAD = re.compile(r"/data/upload/\d+/[0-9a-f]{8}-(.+)")
_DEEPEST = 16  # folders of a path that may belong to an id


class Task(BaseModel):
    id: int | None = None
    data: dict[str, Any] = {}


class Ask(BaseModel):
    tasks: Items[Task]
    project: str = ""
    label_config: str = Field(max_length=label_form.LENGTH)


class Results(BaseModel):
    results: list[list[dict[str, Any]]] = Field(description="For each task, one prediction or none.")


def version_name(number: int | None) -> str:
    """Label Studio asks again for a task only when this has changed."""
    return f"whichnext-{number or 0}"


def predict(backend: Backend, trainer: Trainer, project: Project, ask: Ask) -> Results:
    form = label_form.read(ask.label_config)
    ids = _image_ids(backend, project, ask, form.data_key)
    known, words = list(dict.fromkeys(filter(None, ids))), Vocabulary(form.choices.values(), project.classes)
    answers: dict[str | None, list[dict[str, Any]]] = {}
    number, size = None, limits.SCORES_PER_REQUEST // limits.CLASSES
    with suppress(Conflict):  # no model yet, which must not stop the annotator
        for start in range(0, len(known), size):
            found = predictions.predict(
                backend, trainer, project, PredictInput(ids=known[start : start + size]), number, traffic=False
            )
            number = found.model_version
            answers |= {item.id: _entry(item, form, words, number) for item in found.predictions}
    return Results(results=[answers.get(image_id, []) for image_id in ids])


def _entry(item: Prediction, form: label_form.Form, words: Vocabulary, version: int | None) -> list[dict[str, Any]]:
    names = words.suggested(item.label, item.labels)
    if not names:
        return []
    return [{"result": form.result(names), "score": item.confidence, "model_version": version_name(version)}]


def _image_ids(backend: Backend, project: Project, ask: Ask, data_key: str) -> list[str | None]:
    """By the id that a task carries, else by what the connector noted of it, else by the end of its file's path.

    An image in an open audit's sample must get no suggestion, so it is left out.
    """
    with backend.db.read() as connection:
        keys = [str(task.id) for task in ask.tasks]
        notes = connections.some(connection, project, label_studio.connection_name(ask.project), keys)
        readings = []
        for key, task in zip(keys, ask.tasks, strict=True):
            note, carried = notes.get(key), task.data.get(label_studio.ID_KEY)
            certain = [carried] if carried is not None else note.get("images") if isinstance(note, dict) else None
            names = certain if isinstance(certain, list) else _path_ends(str(task.data.get(data_key, "")))
            readings.append([printable(str(name)) for name in names])
        present = pool.by_name(connection, project.id, {name for names in readings for name in names})
        audited = select(images.c.name).where(
            images.c.id.in_([image.id for image in present.values()]), blind.in_open_audit(connection, project.id)
        )
        hidden = set(connection.scalars(audited))
    found = [next((name for name in names if name in present), None) for names in readings]
    return [None if name in hidden else name for name in found]


def _path_ends(url: str) -> list[str]:
    """Longest first."""
    try:
        parts = urlsplit(url[: 4 * limits.ID_LENGTH])
    except ValueError:
        return []
    if uploaded := _UPLOAD.search(parts.path):
        return [unquote(uploaded[1])]
    steps = parse_qs(parts.query).get("d", [unquote(parts.path)])[0].replace("\\", "/").split("/")[-_DEEPEST:]
    return ["/".join(steps[start:]) for start in range(len(steps))]
