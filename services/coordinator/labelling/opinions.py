"""Reports on several people's opinions."""

from collections import Counter
from collections.abc import Collection
from itertools import permutations
from operator import attrgetter

from sqlalchemy import Connection, func, select

from whichnext.services.coordinator.access.links import Links
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.db.database import chunks
from whichnext.services.coordinator.db.schema import answers, images
from whichnext.services.coordinator.images import pool
from whichnext.services.coordinator.labelling import history, standing
from whichnext.services.coordinator.labelling.consensus import RULE, Opinion
from whichnext.services.coordinator.labelling.tags import TagReader, Tags
from whichnext.shared.api.labelling import AnnotatorInfo, AnnotatorList, Disagreement, Disagreements, Said

_PEOPLES_LABEL = (answers.c.annotator != RULE) & (answers.c.class_id.is_not(None) | answers.c.tags.is_not(None))


def disagreements(connection: Connection, project: Project, links: Links, limit: int) -> Disagreements:
    contested, reader = (images.c.project_id == project.id) & images.c.contested.is_not(None), TagReader(project)
    found = connection.execute(select(images).where(contested).order_by(images.c.event_id).limit(limit)).all()
    said = _by_image(connection, project, [image.id for image in found])

    def names(answer: int | Tags | None) -> list[str]:
        return reader.names(answer.present if isinstance(answer, Tags) else frozenset([answer or 0]))

    items = [
        Disagreement(
            id=image.name,
            url=links.url(image),
            consensus=names(image.class_id) if image.class_id else reader.present(image.tags),
            opinions=[Said(annotator=one.annotator or None, labels=names(one.answer)) for one in said[image.id]],
        )
        for image in found
    ]
    return Disagreements(items=items, total=pool.count(connection, contested))


def annotators(connection: Connection, project: Project) -> AnnotatorList:
    """An answer given in review is not blind, so it does not count towards the reviewer's own agreement."""
    answered = select(images.c.id).where(pool.at(project.id), images.c.answer.in_(history.WITH_OPINIONS))
    mine = answers.c.image_id.in_(answered) & _PEOPLES_LABEL
    labels = connection.execute(
        select(answers.c.annotator, func.count()).where(mine).group_by(answers.c.annotator).order_by("annotator")
    ).all()
    shared = select(answers.c.image_id).where(mine).group_by(answers.c.image_id).having(func.count() > 1)
    compared, agreed = Counter[str](), Counter[str]()
    for part in chunks(connection.scalars(shared).all() if len(labels) > 1 else ()):
        for opinions in _by_image(connection, project, part).values():
            for one, other in permutations(opinions, 2):
                compared[one.annotator] += not one.final
                agreed[one.annotator] += not one.final and one.agrees_with(other)
    return AnnotatorList(
        items=[
            AnnotatorInfo(
                name=name or None,
                labels=count,
                compared=compared[name],
                agreement=agreed[name] / compared[name] if compared[name] else None,
            )
            for name, count in labels
        ]
    )


def _by_image(connection: Connection, project: Project, image_ids: Collection[int]) -> dict[int, list[Opinion]]:
    """People's labels, oldest first."""
    return {
        image.id: [
            said.opinion
            for said in sorted(image.said.values(), key=attrgetter("event_id"))
            if said.opinion.annotator != RULE and said.opinion.answer is not None
        ]
        for image in standing.load(connection, project, image_ids).values()
    }
