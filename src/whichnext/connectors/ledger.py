"""What a connector remembers: for each task, its images and the answers last passed on.

Neither side can supply this. Without it, an annotation deleted there could not be told from one never made, and a
label undone, renamed or merged here would be overwritten by the old annotation at each start.
"""

import uuid
from collections.abc import Mapping

from pydantic import BaseModel, JsonValue, TypeAdapter

from whichnext.client.project import Project
from whichnext.shared.api.platforms import Run
from whichnext.shared.errors import Conflict

_CLASSES = "classes"
_TIMES = TypeAdapter(dict[str, float])


class Superseded(Conflict):
    """A connector that started later has taken over."""


class Answer(BaseModel):
    image: str
    annotator: str
    names: list[str] | None  # as the platform spells them; None for a skip
    at: float  # by the platform's clock: the annotator saw the form as it was then
    settled: bool = False  # the project holds all of it

    @property
    def key(self) -> tuple[str, str]:
        return self.image, self.annotator


class Task(BaseModel):
    images: list[str] = []  # in the platform's order
    revision: str = ""  # changes there whenever the task does
    queued: bool = True  # we chose it
    foreign: bool = False  # someone else put it there
    answers: list[Answer] = []
    problems: list[str] = []  # why it needs another look
    suggestions: list[list[str]] = []  # for each image, until they are on the platform

    @property
    def open(self) -> bool:
        return self.queued and not self.answers

    @property
    def held(self) -> list[str]:
        """The images that nobody else should be given."""
        return self.images if self.open else [answer.image for answer in self.answers if not answer.settled]


class Ledger:
    def __init__(self, project: Project, connection: str) -> None:
        self._project = project
        self._run = Run(connection=connection, run=uuid.uuid4().hex)
        self.tasks: dict[int, Task] = {}
        self.classes: dict[str, float] = {}  # every name met on either side, and since when the form has had it
        project.claim_connection(self._run)

    def load(self) -> None:
        notes = self._project.read_notes(self._run.connection)
        self.classes = _TIMES.validate_python(notes.pop(_CLASSES, {}))
        self.tasks = {int(number): Task.model_validate(note) for number, note in notes.items()}

    def save(self, tasks: Mapping[int, Task | None]) -> None:
        """None forgets a task. Even with nothing to save, this finds out whether we were superseded."""
        self._write({str(n): task.model_dump(exclude_defaults=True) if task else None for n, task in tasks.items()})
        for number, task in tasks.items():
            if task:
                self.tasks[number] = task
            else:
                self.tasks.pop(number, None)

    def save_classes(self, classes: dict[str, float]) -> None:
        self._write({_CLASSES: dict(classes)})
        self.classes = classes

    def _write(self, notes: Mapping[str, JsonValue]) -> None:
        try:
            self._project.write_notes(self._run, notes)
        except Conflict as error:
            raise Superseded(str(error)) from None
