"""What the answers to an audit's sample show."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv
from sqlalchemy import Connection, select

from whichnext.services.coordinator.auditing import bounds
from whichnext.services.coordinator.auditing.sample import Frame
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.audit_tables import audit_images
from whichnext.services.coordinator.db.schema import Answer, Stage, images
from whichnext.services.coordinator.labelling.tags import TagReader
from whichnext.shared.api.audits import AutoLabel, ClassFigures, Confusion, Estimate, Findings, RareRecall
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.training import UNKNOWN

SPOKEN_FOR = 0.5  # the recall that a class must be shown to have


@dataclass(frozen=True)
class Answers:
    """The drawn images. Columns are the project's classes as they are now."""

    position: Array
    look: Array
    confidence: Array
    rare_score: Array
    pending: Array
    answered: Array  # by a person, with a label
    given: Array  # [images, classes]
    truth: Array  # [images, classes] of 1, 0 and UNKNOWN
    judged: Array  # [classes] whether the version decides on it
    per_tag: bool

    @property
    def wrong(self) -> Array:
        """[images, kinds of error]. What cannot be checked is wrong."""
        differs = (self.given != self.truth) & self.judged | ~self.answered[:, None]
        return np.asarray(differs if self.per_tag else differs.any(axis=1, keepdims=True))

    def tally(self, frame: Frame, uniform: int) -> bounds.Tally:
        above = (self.confidence >= np.array(frame.thresholds)[:, None]).astype(np.int64)
        drawn, wrong = above * (self.position < uniform), self.wrong
        # An image without an answer was not shown to be an error, so it cannot be taken off those that remain.
        known = drawn @ wrong + (above - drawn) @ (wrong & self.answered[:, None])
        return bounds.Tally(np.array(frame.sizes), drawn.sum(axis=1), drawn @ wrong, above.sum(axis=1), known)


def answers_of(connection: Connection, project: Project, audit: Record) -> Answers:
    query = (
        select(audit_images, *images.c["answer", "stage", "source", "class_id", "tags"])
        .outerjoin(images, (images.c.id == audit_images.c.image_id) & audit_images.c.replaced.is_(None))
        .where(audit_images.c.audit_id == audit.id, audit_images.c.look.is_not(None))
    )
    found, ids = connection.execute(query).all(), np.array([*project.classes.values()])
    answered = np.array([row.answer == Answer.LABELED and row.source == "human" for row in found], bool)
    labelled = [row for row, good in zip(found, answered, strict=True) if good]
    truth, tagged = np.full((len(found), len(ids)), UNKNOWN, np.int8), project.config.task == "multi"
    if tagged:
        truth[answered] = TagReader(project).matrix([row.tags for row in labelled])
    else:
        truth[answered] = np.array([row.class_id for row in labelled])[:, None] == ids
    now = np.array([class_id or 0 for class_id in audit.class_ids])[:, None] == ids
    return Answers(
        **{
            name: np.array([getattr(row, name) for row in found])
            for name in ("position", "look", "confidence", "rare_score")
        },
        pending=np.array(
            [row.answer in (Answer.NONE, Answer.AUTO) and row.stage != Stage.FAILED for row in found], bool
        ),
        answered=answered,
        given=np.array([now[row.given].any(axis=0) for row in found], bool).reshape(truth.shape),
        truth=truth,
        judged=now.any(axis=0) | (not tagged),
        per_tag=audit.per_tag,
    )


def findings(project: Project, audit: Record, frame: Frame, answers: Answers) -> Findings:
    names, uniform = list(project.classes), answers.position < frame.uniform[-1]
    right, usable = answers.wrong.sum(axis=1) == 0, uniform & answers.answered
    true, given = answers.truth[usable] == 1, answers.given[usable] & (answers.truth[usable] != UNKNOWN)
    hits, totals = (true & given).sum(axis=0), true.sum(axis=0)
    found = Findings(
        labeled=int(answers.answered.sum()),
        skipped=int(np.sum(~answers.answered & ~answers.pending)),
        accuracy=Estimate(estimate=_share(right[usable].sum(), usable.sum()), low=None, high=None),
        classes=[
            ClassFigures(name=name, audited=total, precision=_share(hit, offered), recall=_share(hit, total))
            for name, hit, total, offered in zip(names, hits, totals.tolist(), given.sum(axis=0), strict=True)
        ],
    )
    if project.config.task == "single":
        cells = Counter(
            zip(true[given.any(axis=1)].argmax(axis=1).tolist(), np.nonzero(given)[1].tolist(), strict=True)
        )
        found.confusion = [Confusion(true=names[t], predicted=names[p], count=n) for (t, p), n in sorted(cells.items())]
    if answers.pending.any():
        return found

    found.state = "done"
    found.accuracy.low, found.accuracy.high = interval(
        audit.population, frame.uniform, answers.position, right, answers.answered
    )
    found.auto_label = certify(frame, answers, audit.max_error)
    least = dict(zip(names, np.nan_to_num(betaincinv(hits, totals - hits + 1, 0.05)).tolist(), strict=True))
    if audit.rare_column is not None and (name := project.class_names.get(audit.class_ids[audit.rare_column])):
        found.rare_recall = _rare_recall(name, names.index(name), frame, answers)
        least[name] = max(least[name], found.rare_recall.low)
    found.unmeasured = [name for name in names if least[name] < SPOKEN_FOR]
    return found


def certify(frame: Frame, answers: Answers, max_error: float) -> AutoLabel | None:
    """The loosest threshold that any look supports for the images that remain after the last."""
    looks = [(answers.tally(frame, end), risk) for end, risk in zip(frame.uniform, bounds.RISKS, strict=False)]
    passed = [at for tally, risk in looks if (at := bounds.certified(tally, max_error, risk)) is not None]
    count = int(frame.sizes[max(passed)] - looks[0][0].labelled[max(passed)]) if passed else 0
    return AutoLabel(threshold=frame.thresholds[max(passed)], count=count) if count else None


def interval(population: int, ends: list[int], position: Array, right: Array, answered: Array) -> tuple[float, float]:
    """Of the population's accuracy. An image without an answer is wrong for one end, and right for the other."""
    low, high = 0, population
    for end, risk in zip(ends, bounds.RISKS, strict=False):
        drawn = position < end
        low = max(low, bounds.fewest(population, end, int(right[drawn].sum()), risk / 2))
        high = min(high, bounds.most(population, end, int(np.sum((right | ~answered)[drawn])), risk / 2))
    return min(low, high) / population, max(low, high) / population


def _rare_recall(name: str, column: int, frame: Frame, answers: Answers) -> RareRecall:
    """The fewest that are found against the most that are missed, each stratum at a third of the risk."""
    stratum, truth, low = frame.stratum(answers.rare_score), answers.truth[:, column], 0.0
    for look, risk in enumerate(bounds.RISKS[: len(frame.uniform)]):
        seen = [truth[(stratum == index) & (answers.look <= look)] for index in range(3)]
        found = bounds.fewest(frame.strata[0], len(seen[0]), int(np.sum(seen[0] == 1)), risk / 3)
        missed = sum(bounds.most(frame.strata[i], len(seen[i]), int(np.sum(seen[i] != 0)), risk / 3) for i in (1, 2))
        low = max(low, found / max(found + missed, 1))
    members = [
        size * np.sum(part == 1) / max(np.sum(part != UNKNOWN), 1)
        for size, part in zip(frame.strata, seen, strict=True)
    ]
    return RareRecall(name=name, estimate=_share(members[0], sum(members)), low=low)


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
