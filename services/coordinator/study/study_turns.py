"""What a study's link gives access to. Nothing here names a file, a project, or an answer before its guess."""

from sqlalchemy import Connection, func, insert, select, update

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog.records import Record
from whichnext.services.coordinator.db.schema import projects
from whichnext.services.coordinator.db.study_tables import participants, studies
from whichnext.services.coordinator.images import sources
from whichnext.services.coordinator.study.study_scores import of_finishers, score
from whichnext.shared.api.studies import STUDY_PEOPLE, Guess, Invitation, Joining, Standing, Turns
from whichnext.shared.errors import Conflict, Invalid, NotFound

_SIDE = 1280


def invitation(backend: Backend, key: str) -> Invitation:
    with backend.db.read() as connection:
        study = _study(connection, key)
    hidden = [f"Class {number + 1}" for number in range(len(study.classes))]
    classes = hidden if study.request["hide_names"] else study.classes
    return Invitation(title=study.request["title"], classes=classes, length=len(study.answers))


def picture(backend: Backend, key: str, position: int) -> tuple[bytes, str]:
    """Always encoded afresh: a file's own metadata may name its class. So may the number in a signed link."""
    with backend.db.read() as connection:
        study = _study(connection, key)
    if not 0 <= position < len(study.images):
        raise NotFound(f"This study has pictures 0 to {len(study.images) - 1}.")
    return sources.picture(backend, study.images[position], _SIDE)


def join(backend: Backend, key: str, person_key: str, joining: Joining) -> Turns:
    """Joining again carries on."""
    with backend.db.write() as connection:
        study = _study(connection, key)
        if not _person(connection, study, person_key):
            joined = select(func.count()).where(participants.c.study_id == study.id)
            if connection.execute(joined).scalar_one() >= STUDY_PEOPLE:
                raise Conflict(f"This study has reached its limit of {STUDY_PEOPLE:,} people. Ask for a new link.")
            values = {"study_id": study.id, "key": person_key, "name": joining.name, "guesses": []}
            connection.execute(insert(participants), values)
        return _turns(connection, study, _joined(connection, study, person_key).guesses)


def guess(backend: Backend, key: str, person_key: str, given: Guess) -> Turns:
    """The first guess at an image stands, so a repeat changes nothing."""
    with backend.db.write() as connection:
        study = _study(connection, key)
        person = _joined(connection, study, person_key)
        if given.guess >= len(study.classes) or given.position >= len(study.answers):
            raise Invalid(f"This study has {len(study.classes)} classes and {len(study.answers)} images, from 0.")
        if given.position > len(person.guesses):
            raise Conflict(f"Images are guessed in order. Guess at position {len(person.guesses)} first.")
        guesses = person.guesses
        if given.position == len(guesses):
            guesses = [*guesses, given.guess]
            connection.execute(update(participants).where(participants.c.id == person.id).values(guesses=guesses))
        return _turns(connection, study, guesses)


def _study(connection: Connection, key: str) -> Record:
    query = select(studies).join(projects).where(studies.c.key == key, projects.c.name.is_not(None))
    if study := connection.execute(query).first():
        return study
    raise NotFound("This study has ended, or the link is incomplete. Ask for the link again.")


def _person(connection: Connection, study: Record, key: str) -> Record | None:
    query = select(participants).where(participants.c.study_id == study.id, participants.c.key == key)
    return connection.execute(query).first()


def _joined(connection: Connection, study: Record, key: str) -> Record:
    if person := _person(connection, study, key):
        return person
    raise NotFound("You are not in this study. Open its link again to join.")


def _turns(connection: Connection, study: Record, guesses: list[int]) -> Turns:
    standing = None
    if you := of_finishers(study.answers, [guesses]):
        runs = connection.execute(select(participants.c.guesses).where(participants.c.study_id == study.id))
        people, machine = of_finishers(study.answers, runs.scalars().all()), score(study.answers, study.machine or [])
        standing = Standing(you=you, people=people, machine=machine)
    return Turns(guesses=guesses, answers=study.answers[: len(guesses)], standing=standing)
