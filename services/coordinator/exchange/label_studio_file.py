"""Label Studio's tasks: written as it imports them, and read as it exports them, in JSON and JSON_MIN."""

from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from pydantic import ValidationError

from whichnext.services.coordinator.exchange import json_text
from whichnext.services.coordinator.exchange.rows import HUMAN, Row, Snapshot
from whichnext.services.coordinator.exchange.sheet import Foreign, Notes, Sheet, only_one
from whichnext.shared import label_studio
from whichnext.shared.api.base import Many
from whichnext.shared.errors import Invalid
from whichnext.shared.label_studio import ID_KEY, IMAGE

_FLAT_KEYS = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement"}


class _Choices(Foreign):
    choices: Many[str | Many[str]] = []


class _Result(Foreign):
    type: str = ""
    from_name: str = ""
    value: _Choices = _Choices()


class _User(Foreign):
    id: str = ""
    email: str = ""


class _Annotation(Foreign):
    result: Many[_Result] = []
    was_cancelled: bool = False
    completed_by: int | str | _User | None = None
    updated_at: str | None = None


class _Task(Foreign):
    data: dict[str, Any]
    annotations: Many[_Annotation] = []
    predictions: Many[Any] = []


class _FlatRow(Foreign):
    annotator: int | str | None = None
    label: str | _Choices | None = None


def write(snapshot: Snapshot) -> Iterator[str]:
    return json_text.array(map(_task, snapshot.rows()))


def _task(row: Row) -> dict[str, Any]:
    """The notes stand in `data`, which every export of Label Studio keeps. Only a person's label is an annotation."""
    result = label_studio.result(row.labels)
    data = {IMAGE: row.picture.url() or row.id, ID_KEY: row.id, **row.notes()}
    if row.source == HUMAN:
        return {"data": data, "annotations": [{"result": result}]}
    return {"data": data, "annotations": [], "predictions": [{"result": result, "model_version": row.source}]}


def choices_in_cell(cell: str) -> list[str]:
    """Several choices, as its CSV export has them."""
    with suppress(ValidationError):
        return _names(_Choices.model_validate_json(cell)) if cell.startswith("{") else []
    return []


def is_task(record: Any) -> bool:
    return not isinstance(record, dict) or not record.keys().isdisjoint(("data", "annotation_id", IMAGE))


def read(file: IO[bytes], sheet: Sheet) -> None:
    controls: dict[str, None] = {}
    answered = False
    for record in json_text.items(file):
        if isinstance(record, dict):
            found = _controls(record, sheet.options.id_column)
            controls |= {name: None for name, chooses in found.items() if chooses}
            answered |= bool(found)
    control = sheet.options.label_column or only_one(controls, "labels", "label_column") or ""
    if answered and control not in controls:
        named = f" named {control!r}" if control else ""
        raise Invalid(f"No annotation in the file has a Choices control{named}. Export a classification project.")
    for number, record in enumerate(json_text.items(file), 1):
        place = f"task {number}"
        if _is_flat(record):
            _add_flat(sheet, place, record, control)
        elif task := sheet.parsed(place, _Task, record):
            _add_task(sheet, place, task, control)


def _is_flat(record: Any) -> bool:
    return isinstance(record, dict) and not isinstance(record.get("data"), dict)


def _controls(record: dict[str, Any], id_key: str | None) -> dict[str, bool]:
    """Those that were answered, and whether each holds choices."""
    if _is_flat(record):
        keys = list(record)
        # Unless its keys were sorted since, JSON_MIN has the controls between these two, and the task's data before.
        start, end = (keys.index(key) if key in record else 0 for key in ("id", "annotator"))
        others = {*_FLAT_KEYS, *Notes.model_fields, IMAGE, ID_KEY, id_key}
        mine = [key for key in (keys[start:end] if start < end else keys) if key not in others]
        return {key: not isinstance(record[key], list) for key in mine}
    with suppress(ValidationError):
        results = (result for annotation in _Task.model_validate(record).annotations for result in annotation.result)
        return {result.from_name: result.type == "choices" for result in results}
    return {}


def _add_task(sheet: Sheet, place: str, task: _Task, control: str) -> None:
    """Each annotator's newest answer counts, and the newest of all comes last."""
    sheet.not_human += bool(task.predictions and not task.annotations)
    newest: dict[str, _Annotation] = {}
    for annotation in sorted(task.annotations, key=lambda one: one.updated_at or ""):
        user = annotation.completed_by
        who = sheet.options.annotator or annotator(user.email or user.id if isinstance(user, _User) else user)
        if not (annotation.was_cancelled and who in newest):
            newest.pop(who, None)
            newest[who] = annotation
    for who, annotation in newest.items():
        names = label_studio.choices((result.model_dump() for result in annotation.result), control)
        _add(sheet, place, task.data, None if annotation.was_cancelled else names, who)


def _add_flat(sheet: Sheet, place: str, record: dict[str, Any], control: str) -> None:
    row = sheet.parsed(place, _FlatRow, {"annotator": record.get("annotator"), "label": record.get(control)})
    if row and (row.label is not None or record.get("annotation_id") is not None):
        names = [row.label] if isinstance(row.label, str) else _names(row.label or _Choices())
        data = {key: value for key, value in record.items() if key not in {*_FLAT_KEYS, control}}
        _add(sheet, place, data, names, annotator(row.annotator))


def _add(sheet: Sheet, place: str, data: dict[str, Any], names: list[str] | None, who: str) -> None:
    if names == [] and not sheet.tagged:  # submitted without a choice
        return
    keys = [sheet.options.id_column] if sheet.options.id_column else [ID_KEY, IMAGE, *list(data)[: len(data) == 1]]
    image = next((data[key] for key in keys if isinstance(data.get(key), str)), None)
    if image is None:
        sheet.fail(place, f"its data has no `{keys[0] if len(keys) == 1 else IMAGE}`. Name the key in `id_column`.")
    elif notes := sheet.parsed(place, Notes, data if ID_KEY in data else {}):
        # An annotation is a person's, also where it confirms a prediction.
        sheet.add_names(place, [image], names, Notes(annotator=who or notes.annotator, unknown=notes.unknown))


def annotator(user: int | str | None) -> str:
    return f"label-studio user {user}" if str(user).isdecimal() else str(user or "")


def _names(value: _Choices) -> list[str]:
    return label_studio.choices([{"type": "choices", "value": value.model_dump()}])
