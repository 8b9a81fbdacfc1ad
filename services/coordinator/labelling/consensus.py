"""From the standing answers on one image to its label."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from whichnext.services.coordinator.db.schema import Answer
from whichnext.services.coordinator.labelling.tags import Tags
from whichnext.shared.api.pool import Source

RULE = " rule"  # the annotator of the project's rules. No person's name starts with a space.


def source_of(annotator: str) -> Source:
    return "rule" if annotator == RULE else "human"


class Opinion(NamedTuple):
    image_id: int
    annotator: str
    answer: int | Tags | None  # a class id, tags, or None for a skip
    final: bool = False

    def agrees_with(self, other: "Opinion") -> bool:
        """On every tag that both judged."""
        if isinstance(self.answer, Tags) and isinstance(other.answer, Tags):
            return self.answer.present ^ other.answer.present <= self.answer.unknown | other.answer.unknown
        return self.answer == other.answer


class Decision(NamedTuple):
    state: Answer
    answer: int | Tags | None = None
    by: int | None = None  # the position of the newest opinion that supports it
    wants_opinion: bool = False
    contested: bool = False


def decide(opinions: Sequence[Opinion], wanted: int, *, voting: bool) -> Decision:
    """`opinions` come oldest first. People's labels count; failing those a skip, and failing that a rule.

    The newest review wins. Failing that the most votes do, or without `voting` the newest label.
    """
    people = [at for at, opinion in enumerate(opinions) if opinion.annotator != RULE]
    labels = [at for at in people if opinions[at].answer is not None]
    if people and not labels:
        return Decision(Answer.SKIPPED, by=people[-1])
    if not labels:
        return Decision(Answer.LABELED, opinions[0].answer, 0) if opinions else Decision(Answer.NONE)
    if deciding := [at for at in labels if opinions[at].final] or ([] if voting else labels):
        return Decision(Answer.LABELED, opinions[deciding[-1]].answer, deciding[-1])
    votes = [opinions[at] for at in labels]
    tags = [vote.answer for vote in votes if isinstance(vote.answer, Tags)]
    answer = _voted_tags(tags) if tags else _voted_class([vote.answer for vote in votes])
    return Decision(
        Answer.DISPUTED if answer is None else Answer.LABELED,
        answer,
        next((at for at in reversed(labels) if opinions[at].answer == answer), labels[-1]),
        wants_opinion=len(votes) < wanted,
        contested=not all(one.agrees_with(other) for one, other in combinations(votes, 2)),
    )


def _voted_class(votes: list[int | Tags | None]) -> int | Tags | None:
    (best, most), *others = Counter(votes).most_common(2)
    return None if others and others[0][1] == most else best


def _voted_tags(votes: list[Tags]) -> Tags:
    """Tag by tag, among those who judged it. A tie leaves it unknown."""
    lead = {
        tag: sum(1 if tag in vote.present else -(tag not in vote.unknown) for vote in votes)
        for tag in frozenset[int]().union(*(vote.present | vote.unknown for vote in votes))
    }
    return Tags(frozenset(tag for tag in lead if lead[tag] > 0), frozenset(tag for tag in lead if not lead[tag]))
