"""What the manual says of leases and labels, in dictionaries."""

from collections import Counter
from dataclasses import dataclass, field

SKIP = None


@dataclass
class Image:
    answers: dict = field(default_factory=dict)  # by annotator, oldest first: (class or SKIP, is a review's)
    events: int = 0
    holder: str | None = None
    lapsed: bool = False

    @property
    def held(self):
        return self.holder is not None and not self.lapsed

    @property
    def votes(self):
        return [answer for answer in self.answers.values() if answer[0] is not SKIP]

    def withdraw(self, annotators):
        for annotator in [name for name in annotators if name in self.answers]:
            del self.answers[annotator]
            self.events += 1


@dataclass
class Project:
    classes: list
    opinions: int
    images: dict = field(default_factory=dict)

    def label(self, image):
        """None also where the votes are tied."""
        reviews = [name for name, final in image.votes if final]
        if reviews or (image.votes and self.opinions == 1):
            return (reviews or [name for name, _ in image.votes])[-1]
        ranked = Counter(name for name, _ in image.votes).most_common(2)
        return ranked[0][0] if len({count for _, count in ranked}) == len(ranked) > 0 else None

    def state(self, image):
        if image.votes:
            return "labeled" if self.label(image) else "disputed"
        return "skipped" if image.answers else "leased" if image.held else "unlabeled"

    def owed(self, annotator):
        """The free images that want this annotator's opinion beside another's."""
        return {
            name
            for name, image in self.images.items()
            if 0 < len(image.votes) < self.opinions and not any(final for _, final in image.votes)
            if annotator not in image.answers and not image.held
        }

    def unlabeled(self):
        return {name for name, image in self.images.items() if self.state(image) == "unlabeled"}

    def answer(self, name, annotator, label, final):
        """An answer ends the image's lease. Repeating it changes nothing."""
        image = self.images[name]
        if image.answers.get(annotator) != (label, final):
            image.answers.pop(annotator, None)
            image.answers[annotator] = label, final
            image.events += 1
            image.holder = None

    def leases(self, annotator, ids):
        """A lapsed one counts until another takes the image."""
        mine = [name for name, image in self.images.items() if image.holder == annotator]
        return sorted(name for name in mine if ids is None or name in ids)

    def rename(self, old, new):
        """Onto a class that exists, that is a merge, which the history records."""
        for image in self.images.values():
            for annotator, (label, final) in image.answers.items():
                if label == old:
                    image.answers[annotator] = new, final
                    image.events += new in self.classes
        self.classes = list(
            dict.fromkeys(
                new if name == old else name for name in self.classes if name != old or new not in self.classes
            )
        )

    def withdraw_class(self, name):
        """All that was said of its images, and every other vote for it."""
        for image in self.images.values():
            labelled = self.label(image) == name
            image.withdraw([who for who, (label, _) in image.answers.items() if labelled or label == name])
