"""Studies of people against the machine."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from whichnext.shared.api.base import Body, Many, Name
from whichnext.shared.contracts.wire import Options

WINDOW = 10
STUDY_IMAGES = 300
STUDY_CLASSES = 30
STUDY_PEOPLE = 1_000


class StudyRequest(Body):
    title: Name = "People against the machine"
    classes: Many[Name] | None = Field(
        default=None, max_length=STUDY_CLASSES, description="By default, the ten with the most labels."
    )
    length: int = Field(default=50, ge=WINDOW, le=STUDY_IMAGES, description="Fewer if the labels run out.")
    learner: str = "auto"
    learner_options: Options = {}
    hide_names: bool = Field(default=False, description="From people and from the learner.")
    seed: int = Field(default=0, ge=0, lt=2**32)


class Score(BaseModel):
    accuracy: float
    curve: list[float] = Field(description=f"Accuracy over the last {WINDOW} images, from image {WINDOW} on.")


class Person(BaseModel):
    number: int
    name: str
    answered: int
    score: Score | None


class Study(BaseModel):
    id: str
    title: str
    link: str = Field(description="Gives access to this study alone.")
    classes: list[str]
    length: int
    learner: str
    hide_names: bool
    created_at: datetime
    state: Literal["running", "done", "failed"] = Field(description="Of the learner's turn.")
    detail: str | None
    machine: Score | None
    people: Score | None = Field(description="The mean of those who finished.")
    participants: list[Person]


class StudyList(BaseModel):
    items: list[Study]


class Invitation(BaseModel):
    """Pictures 0 to len(classes) - 1 are the examples; the sequence follows."""

    title: str
    classes: list[str]
    length: int


class Joining(Body):
    name: Name


class Guess(Body):
    position: int = Field(ge=0, description="In the sequence.")
    guess: int = Field(ge=0, description="A position in `classes`.")


class Standing(BaseModel):
    you: Score
    people: Score | None
    machine: Score | None


class Turns(BaseModel):
    guesses: list[int]
    answers: list[int] = Field(description="Only to the images guessed.")
    standing: Standing | None = Field(description="Once all are guessed.")
