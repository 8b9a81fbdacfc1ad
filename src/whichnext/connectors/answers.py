"""Passing on what changed in a platform's tasks: answers, corrections, skips and deletions."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from whichnext.client.project import Project
from whichnext.connectors.ledger import Answer, Ledger, Task
from whichnext.connectors.platform import Changes
from whichnext.shared.api.base import folded
from whichnext.shared.api.labelling import LabelItem
from whichnext.shared.errors import Invalid, NotFound, listing
from whichnext.shared.vocabulary import Vocabulary


@dataclass(frozen=True)
class _Label:
    task: Task
    answer: Answer
    item: LabelItem


@dataclass(frozen=True)
class Courier:
    project: Project
    ledger: Ledger
    words: Vocabulary
    multi: bool
    name: str  # the annotator who skips the images of a deleted task
    forget_deleted: bool

    def deliver(self, changes: Changes) -> int:
        """How many answers were sent. It can be cut off anywhere and run again."""
        labels: list[_Label] = []
        withdrawn: list[tuple[int, Answer]] = []
        intents: dict[int, Task] = {}
        for number, now in changes.items():
            before = self.ledger.tasks.get(number, Task(queued=False))
            task = now or self._deleted(before)
            sent, gone = self._differences(before, task)
            labels += sent
            withdrawn += [(number, answer) for answer in gone]
            if now and (sent or gone):
                unsure = [answer.model_copy(update={"settled": False}) for answer in gone]
                intents[number] = now.model_copy(update={"revision": "", "answers": unsure + now.answers})
        # First a note of all that may change: an answer deleted while we are down must still be taken back.
        if labels or withdrawn:
            self.ledger.save(intents)
        for number, answer in withdrawn:
            self._withdraw(number, answer)
        for part in _requests(labels):
            self._send(part)
        self.ledger.save(changes)
        return len(labels)

    def _deleted(self, before: Task) -> Task:
        """Someone who deletes a waiting task does not want its images; one who deletes a finished one is tidying."""
        if before.answers:
            kept = [answer.model_copy() for answer in before.answers if not self.forget_deleted]
            return Task(answers=kept)
        images = before.images if before.open else []
        return Task(answers=[Answer(image=image, annotator=self.name, names=None, at=0) for image in images])

    def _differences(self, before: Task, task: Task) -> tuple[list[_Label], list[Answer]]:
        """What to send, and what to take back."""
        earlier, labels = {answer.key: answer for answer in before.answers}, []
        task.answers = list({answer.key: answer for answer in sorted(task.answers, key=lambda a: a.at)}.values())
        for answer in task.answers:
            old = earlier.get(answer.key)
            if old and old.settled and old.names == answer.names:
                answer.settled = True
            elif item := self._item(task, answer):
                labels.append(_Label(task, answer, item))
            else:
                continue
            earlier.pop(answer.key, None)
        return labels, list(earlier.values())

    def _item(self, task: Task, answer: Answer) -> LabelItem | None:
        """As much of the answer as the project can take. For the rest, the task gets a problem."""
        if answer.names is None or not (answer.names or self.multi):
            return LabelItem(id=answer.image, skip=True)
        classes = list(dict.fromkeys(filter(None, map(self.words.ours, answer.names))))
        if strange := [repr(name) for name in answer.names if not self.words.ours(name)]:
            task.problems.append(
                f"{answer.annotator} chose {listing(strange)} for {answer.image!r}, which is not a class of "
                f"{self.project.name!r}. Add the class, or correct the answer."
            )
        if self.multi:
            unknown = [name for name in self.words.classes if name not in classes and not self._asked(name, answer)]
            return LabelItem(id=answer.image, labels=classes, unknown=unknown)
        if len(classes) > 1:
            task.problems.append(
                f"{answer.annotator} gave {answer.image!r} several classes ({listing(classes)}). Keep one."
            )
        return LabelItem(id=answer.image, label=classes[0]) if len(classes) == 1 and not strange else None

    def _asked(self, name: str, answer: Answer) -> bool:
        return name in self.words.on_form and self.ledger.classes[folded(self.words.on_form[name])] <= answer.at

    def _withdraw(self, number: int, answer: Answer) -> None:
        """Unless the image was asked about again, and the same person has answered there."""
        later = (task for other, task in self.ledger.tasks.items() if other > number and answer.image in task.images)
        if not any(other.key == answer.key for task in later for other in task.answers):
            with suppress(NotFound):
                self.project.undo(answer.image, annotator=answer.annotator)

    def _send(self, labels: Sequence[_Label]) -> None:
        """A request is all or nothing, so a refused one is halved until the cause stands alone."""
        try:
            self.project.label([label.item for label in labels], annotator=labels[0].answer.annotator)
        except Invalid as error:
            if len(labels) == 1:
                labels[0].task.problems.append(str(error))
            else:
                self._send(labels[: len(labels) // 2])
                self._send(labels[len(labels) // 2 :])
            return
        for label in labels:
            label.answer.settled = all(map(self.words.ours, label.answer.names or ()))


def _requests(labels: Sequence[_Label]) -> list[list[_Label]]:
    """Few, each by one annotator, and in an order that leaves each image's newest answer last."""
    turns, parts = Counter[str](), defaultdict(list)
    for label in sorted(labels, key=lambda label: label.answer.at):
        parts[turns[label.answer.image], label.answer.annotator].append(label)
        turns[label.answer.image] += 1
    return [parts[key] for key in sorted(parts)]
