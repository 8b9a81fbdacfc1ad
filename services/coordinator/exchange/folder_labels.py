"""Labelling the images of an import by the folders that they lie in."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from sqlalchemy import Connection, exists, select

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import classes, records
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.db.database import chunks
from whichnext.services.coordinator.db.schema import answers, images, label_events
from whichnext.services.coordinator.exchange import checking, folders_file
from whichnext.services.coordinator.exchange.sheet import Notes, is_human
from whichnext.services.coordinator.labelling import history
from whichnext.services.coordinator.labelling.consensus import RULE, Opinion
from whichnext.services.coordinator.labelling.tags import Tags
from whichnext.shared import limits
from whichnext.shared.api.base import id_problem, printable
from whichnext.shared.errors import Invalid

ANNOTATOR = "folders"

_ANSWERED = exists().where(label_events.c.image_id == images.c.id, label_events.c.annotator != RULE)


class FolderLabels:
    """Only images that nobody ever answered get one, so no repeat takes back a correction or an undo."""

    def __init__(
        self, backend: Backend, project: Project, folder: Path | None, paths: Collection[str], prefix: str
    ) -> None:
        """Creates the classes that are needed. `paths` are below `folder`, and with `prefix` they are ids."""
        manifest, find = folders_file.unpacked(folder) if folder else {}, classes.Finder(project.classes)
        self._said: dict[str, tuple[list[str], Notes]] = {}
        for path in (path for path in paths if not id_problem(prefix + path)):
            if path in manifest:
                if is_human(manifest[path][1].source):
                    self._said[prefix + path] = manifest[path]
            elif name := folders_file.class_of(path, find):
                self._said[prefix + path] = [name], _PLAIN
        with backend.db.read() as connection:
            for names in chunks(list(self._said)):
                answered = select(images.c.name).where(images.c.project_id == project.id, images.c.name.in_(names))
                for name in connection.scalars(answered.where(_ANSWERED)):
                    del self._said[name]
            needed = sorted({name for labels, notes in self._said.values() for name in (*labels, *notes.unknown)})
            self._ids = {name: now for name in needed if not find(name) and (now := _became(connection, project, name))}
        if folder and manifest and self._said and (listed := folder / folders_file.CLASSES).is_file():
            with listed.open("rb") as file:
                needed = [*(name for name in folders_file.declared(file) if name in needed), *needed]
        with backend.db.write() as connection:
            project = records.reload(connection, project.id)
            classes.add(
                connection, project, checking.new_classes(project, [(n,) for n in needed if n not in self._ids])
            )
            project = records.reload(connection, project.id)
            find = classes.Finder(project.classes)
            for name in (name for name in needed if name not in self._ids):
                if (known := find(name)) is None:
                    raise Invalid(f"The folder {name!r} cannot name a class, as it is blank or too long. Rename it.")
                self._ids[name] = project.classes[known]

    def give(self, connection: Connection, project_id: int, names: Sequence[str]) -> None:
        """For these images of the pool. Copies of one file share their tags, so give tags once all files are in."""
        project = records.reload(connection, project_id)
        ids = {name: class_id for name, class_id in self._ids.items() if class_id in project.class_names}
        mine = select(*images.c["id", "name", "digest"]).where(images.c.project_id == project.id)
        wanted = [name for name in names if name in self._said]
        found = connection.execute(mine.where(images.c.name.in_(wanted), ~_ANSWERED)).all()
        tagged, shared = project.config.task == "multi", defaultdict[str, set[str]](set)
        copies = select(*images.c["project_id", "name", "digest"]).where(images.c.digest.in_({i.digest for i in found}))
        for owner, name, digest in connection.execute(copies) if tagged else ():
            if owner == project.id and name in self._said:
                shared[digest].update(self._said[name][0])
        opinions = []
        for image in found:
            labels, notes = self._said[image.name]
            who = printable((notes.annotator or "").strip())[: limits.NAME_LENGTH]
            present = frozenset(ids[name] for name in shared.get(image.digest, labels) if name in ids)
            if tagged:
                unknown = frozenset(ids[name] for name in notes.unknown if name in ids) - present
                opinions.append(Opinion(image.id, who, Tags(present, unknown)))
            elif len(present) == 1:
                opinions.append(Opinion(image.id, who, min(present)))
        history.record(connection, project, opinions)


_PLAIN = Notes(annotator=ANNOTATOR)


def _became(connection: Connection, project: Project, name: str) -> int | None:
    """The class that a folder's earlier images are in, if its own was renamed or merged since."""
    earlier = (
        select(answers.c.class_id)
        .join_from(
            label_events,
            answers,
            (answers.c.image_id == label_events.c.image_id) & (answers.c.event_id == label_events.c.id),
        )
        .where(
            label_events.c.project_id == project.id, label_events.c.annotator == ANNOTATOR, label_events.c.label == name
        )
    )
    class_id: int | None = connection.scalar(earlier.limit(1))
    return class_id
