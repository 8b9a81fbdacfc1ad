"""Label Studio's JSON for classification, as it stands in tasks, annotations and predictions."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

CONTROL = "label"  # the names of <Choices> and <Image> in the forms that we write
IMAGE = "image"  # also the key of the picture in a task's `data`
ID_KEY = "whichnext_id"  # in a task's `data`: the image's id


def result(names: Sequence[str], control: str = CONTROL, image: str = IMAGE) -> list[dict[str, Any]]:
    """Empty for no names, as when a person submits without choosing."""
    choice = {"from_name": control, "to_name": image, "type": "choices", "value": {"choices": list(names)}}
    return [choice] if names else []


def choices(entries: Iterable[Mapping[str, Any]], control: str | None = None) -> list[str]:
    """What a `result` holds for one control, or for all of them."""
    mine = (e for e in entries if e.get("type") == "choices" and control in (None, e.get("from_name")))
    chosen = (name for entry in mine for name in entry.get("value", {}).get("choices", ()))
    # A nested choice may come as the path that leads to it.
    return list(dict.fromkeys(str(name[-1] if isinstance(name, list) and name else name) for name in chosen))


def connection_name(project: str) -> str:
    """`project` is `ID.SECONDS`, its number and when it was made, as Label Studio gives it to an ML backend."""
    return f"label-studio {project}"
