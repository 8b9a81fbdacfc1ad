"""An audit's population and the images drawn from it."""

from collections.abc import Collection

import numpy as np
from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, bindparam, func, insert, literal, select, true, update

from whichnext.services.coordinator.auditing import bounds
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.background import jobs
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.audit_tables import audit_images, audits
from whichnext.services.coordinator.db.columns import integer_columns
from whichnext.services.coordinator.db.database import chunks
from whichnext.services.coordinator.db.schema import Answer, Stage, images
from whichnext.services.coordinator.models import verdicts, versions
from whichnext.services.coordinator.vectors import spaces
from whichnext.shared.arrays import Array, true_columns
from whichnext.shared.contracts.training import PredictRequest

RARE_GIVEN = 2.0  # the `rare_score` of an image that is given the rare class

_NEAR_SHARE = 0.1
_ENROLLED_AT_ONCE = 20_000
_ANY = select(audits.c.id).where(audits.c.project_id == bindparam("project")).limit(1)
_LAST_IDS = (
    select(func.max(audits.c.id))
    .where(audits.c.project_id.in_(bindparam("projects", expanding=True)), audits.c.number.is_not(None))
    .group_by(audits.c.project_id)
)
NEWEST = select(audits).where(audits.c.id.in_(_LAST_IDS.correlate(None)))  # of each of the `projects`
_UPDATE = update(audit_images).where(
    audit_images.c.audit_id == bindparam("audit"), audit_images.c.image_id == bindparam("image")
)


class Frame(BaseModel):
    """What depends on no answer."""

    thresholds: list[float]  # of confidence, from strict to loose
    sizes: list[int]  # how many images reach each
    near: float = 0  # the rare class's score from which an image is a near miss
    strata: list[int] = []  # how many are given the rare class, are near misses, and are neither
    uniform: list[int] = []  # after each look, how many of the random order are all drawn

    def stratum(self, rare_scores: Array) -> Array:
        return np.asarray((rare_scores < RARE_GIVEN).astype(int) + (rare_scores < self.near))


def enrol(backend: Backend, project: Project, version: Record, audit: Record, count: int) -> int:
    """Note the population, in short transactions, and give its size.

    A plain first draw needs no scores, so it is made here, and people can start on it at once.
    """
    unlabelled = select(literal(audit.id), images.c.id, images.c.row).where(
        images.c.project_id == project.id,
        # With `+ 0` the database walks the rows, rather than all unlabelled images for each stretch of them.
        images.c.stage + 0 == Stage.EMBEDDED,
        images.c.answer.in_((Answer.NONE, Answer.AUTO)),
    )
    for rows in chunks(range(project.space.rows), _ENROLLED_AT_ONCE):
        some = unlabelled.where(images.c.row.between(rows[0], rows[-1]))
        with backend.db.write() as connection:
            connection.execute(insert(audit_images).from_select(("audit_id", "image_id", "row"), some))
    ids, _, order = _members(backend, version, audit)
    if audit.rare_column is None and len(ids):
        first = zip(ids[order < count].tolist(), order[order < count].tolist(), strict=True)
        with backend.db.write() as connection:
            connection.execute(_UPDATE, [{"audit": audit.id, "image": i, "position": p, "look": 0} for i, p in first])
    return len(ids)


def score(backend: Backend, project: Project, audit: Record) -> Frame | None:
    """Run the frozen version over the population, and fix the thresholds. None if the audit is discarded meanwhile."""
    with backend.db.read() as connection:
        version = versions.numbered(connection, project, audit.version)
    ids, rows, order = _members(backend, version, audit)
    confidence, rare = np.empty(len(ids)), np.zeros(len(ids))
    for part in map(np.array, chunks(range(len(ids)))):
        with backend.db.read() as connection:
            if connection.scalar(select(audits.c.number).where(audits.c.id == audit.id)) is None:
                return None
            table = spaces.table(connection, spaces.load(connection, version.space_id))
        scores = backend.training.predict(
            PredictRequest(model=version.key, table=table, rows=rows[part], passing=True)
        ).values
        chosen = verdicts.decided(version, scores)
        certainties = verdicts.certainties(version, scores, chosen)
        confidence[part] = certainties.min(axis=1) if audit.per_tag else certainties.prod(axis=1)
        if audit.rare_column is not None:
            rare[part] = np.where(chosen[:, audit.rare_column], RARE_GIVEN, scores[:, audit.rare_column])
        columns = (values[part].tolist() for values in (ids, order, confidence, rare))
        scored = [
            {
                "audit": audit.id,
                "image": i,
                "position": p,
                "confidence": c,
                "rare_score": r,
                "given": g,
            }
            for i, p, c, r, g in zip(*columns, true_columns(chosen), strict=True)
        ]
        with backend.db.write() as connection:
            connection.execute(_UPDATE, scored)
    thresholds, sizes = bounds.thresholds_of(confidence)
    frame = Frame(thresholds=thresholds.tolist(), sizes=sizes.tolist())
    if audit.rare_column is not None:
        others = rare[rare < RARE_GIVEN]
        frame.near = float(np.quantile(others, 1 - _NEAR_SHARE)) if len(others) else 0
        frame.strata = np.bincount(frame.stratum(rare), minlength=3).tolist()
    return frame


def draw(connection: Connection, audit: Record, frame: Frame) -> None:
    """Draw the looks that `frame` does not have yet, and note them in it.

    For a rare class, half of each goes to the images that are given it and to the near misses, as far as they last.
    """
    mine, score = audit_images.c.audit_id == audit.id, audit_images.c.rare_score
    free = mine & audit_images.c.look.is_(None)

    def take(look: int, which: ColumnElement[bool], count: int) -> int:
        if not count:
            return 0
        first = select(audit_images.c.image_id).where(free, which).order_by("position").limit(count)
        taken = update(audit_images).where(mine, audit_images.c.image_id.in_(first)).values(look=look)
        return connection.execute(taken).rowcount

    for look, count in list(enumerate(audit.looks))[len(frame.uniform) :]:
        aimed = 0 if audit.rare_column is None else count // 2
        given = min(aimed // 2, frame.strata[0]) if aimed else 0
        near = min(aimed - given, frame.strata[1]) if aimed else 0
        end = min(audit.population, (frame.uniform or [0])[-1] + count - given - near)
        taken = connection.execute(select(func.count()).where(mine, audit_images.c.look == look)).scalar_one()
        taken += take(look, audit_images.c.position < end, count)
        taken += take(look, score >= RARE_GIVEN, given)
        taken += take(look, (score < RARE_GIVEN) & (score >= frame.near), near)
        take(look, true(), count - taken)  # where a stratum ran out, or the order met images that were drawn before
        frame.uniform.append(end)


def answered(connection: Connection, project_id: int, image_ids: Collection[int]) -> None:
    """Call when these images' answers change, or the images go."""
    if connection.scalar(_ANY, {"project": project_id}):
        drawn = select(audit_images.c.image_id).where(
            audit_images.c.audit_id == audits.c.id,
            audit_images.c.image_id.in_(image_ids),
            audit_images.c.look.is_not(None),
        )
        outdate(connection, project_id, drawn.exists())


def outdate(connection: Connection, project_id: int, *which: ColumnElement[bool]) -> None:
    """Have the findings and the automatic labels worked out again."""
    stale = update(audits).where(audits.c.project_id == project_id, *which).values(changes=audits.c.changes + 1)
    if connection.execute(stale).rowcount:
        jobs.want(connection, project_id, jobs.AUDIT)


def newest(connection: Connection, project_id: int) -> Record | None:
    return connection.execute(NEWEST, {"projects": [project_id]}).first()


def _members(backend: Backend, version: Record, audit: Record) -> tuple[Array, Array, Array]:
    """The population's image ids, their rows, and each one's position in the random order."""
    with backend.db.read() as connection:
        members = select(*audit_images.c["image_id", "row"]).where(audit_images.c.audit_id == audit.id)
        ids, rows = integer_columns(connection, members)
    return ids, rows, np.random.default_rng([version.seed, version.number, len(ids)]).permutation(len(ids))
