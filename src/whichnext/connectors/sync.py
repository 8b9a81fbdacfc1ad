"""The loop that both connectors share: match the classes, bring answers back, top up the queue."""

import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from whichnext.client.client import Client
from whichnext.client.project import Project
from whichnext.client.scope import parts
from whichnext.connectors import classes
from whichnext.connectors.answers import Courier
from whichnext.connectors.ledger import Ledger, Superseded
from whichnext.connectors.platform import Link, Offer, Platform, find
from whichnext.shared import limits
from whichnext.shared.api.labelling import BatchItem
from whichnext.shared.errors import (
    Conflict,
    Gone,
    Invalid,
    NotFound,
    Unauthorized,
    Unavailable,
    WhichnextError,
    listing,
)
from whichnext.shared.vocabulary import Vocabulary

_HOLD_SECONDS = 24 * 3600
_AUDIT_SECONDS = 600
_CLOCK_MARGIN = 30  # a change is stamped a moment before it is committed

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    window: int  # open tasks
    forget_deleted: bool = False
    # An image is held this long until it is seen on the platform. If a crash left it unsent, it then returns to the
    # pool; not at once, because the platform may still be working on the request that carried it.
    transit_seconds: float = 120


def connect(client: Client, name: str, platform: Platform, title: str | None, options: Options) -> "Sync":
    """Whichever of the two projects is missing is created after the other."""
    existing = {status.name: status for status in client.projects()}
    ours, title = existing.get(name), title or name
    number = find(platform, title)
    absent = f"whichnext has no project {name!r} (it has: {listing(list(existing)) or 'none'})"
    if number is None:
        if ours is None:
            raise NotFound(f"{absent}, nor {platform.remote.name} one named {title!r}. Check --project and --data.")
        if not ours.classes:
            raise Invalid(f"The project {name!r} has no classes to choose from. Name them with `serve --classes`.")
        number = platform.create(title, ours)
        log.info("Created the project %r in %s.", title, platform.remote.name)
    link = platform.open(number, ours)
    if not (ours or link.kind):
        raise NotFound(f"{absent}. Check --project and --data; --title names the one in {platform.remote.name}.")
    if ours and link.kind not in (None, ours.task):
        raise Conflict(
            f"The project {name!r} has the task {ours.task!r}, but the form in {platform.remote.name} is for "
            f"{link.kind!r}. Change the form, or give another --project."
        )
    return Sync(client.project(name, task=None if ours else link.kind), platform, link, options)


class Sync:
    def __init__(self, project: Project, platform: Platform, link: Link, options: Options) -> None:
        self.link = link
        self._project = project
        self._platform = platform
        self._options = options
        self._ledger = Ledger(project, link.connection)
        self._since: float | None = None  # None until a pass has run to its end
        self._audited = 0.0
        self._classes: list[str] = []
        self._renewed: set[str] = set()
        self._warned: set[str] = set()

    def problems(self) -> dict[int, str]:
        return {number: " ".join(task.problems) for number, task in self._ledger.tasks.items() if task.problems}

    def run(self, interval: float) -> None:
        """For good. It sits out either side's absence, and ends only on what waiting cannot mend."""
        failure, started = "", False
        while True:
            try:
                self.step()
                if failure:
                    log.info("In step again.")
                failure, started = "", True
            except WhichnextError as error:
                if isinstance(error, Superseded | Unauthorized) or not (started or isinstance(error, Unavailable)):
                    raise
                if str(error) != failure:
                    log.warning("%s Trying again.", failure := str(error))
            time.sleep(interval)

    def step(self) -> None:
        since, self._since = self._since, None
        if since is None:  # a write whose answer was lost may have happened
            self._ledger.load()
        status, words = classes.reconcile(self._project, self._platform, self._ledger, self._warn)
        started = self._platform.remote.clock
        if since is None or status.classes != self._classes or time.monotonic() > self._audited + _AUDIT_SECONDS:
            since, self._audited, self._classes, self._renewed = None, time.monotonic(), status.classes, set()
        multi, name = status.task == "multi", self._platform.remote.name
        courier = Courier(self._project, self._ledger, words, multi, name, self._options.forget_deleted)
        for changes in self._platform.changes(self._project, self._ledger, since):
            if changes and (count := courier.deliver(changes)):
                log.info("Answers brought back: %d.", count)
        for number, problem in self.problems().items():
            self._warn(f"Task {number}: {problem}")
        self._top_up(words)
        self._since = started - _CLOCK_MARGIN

    def _top_up(self, words: Vocabulary) -> None:
        tasks, size, holder = self._ledger.tasks.values(), self._platform.task_size, self.link.connection
        held = self._hold()
        wanted = min(self._options.window - sum(task.open for task in tasks), limits.BATCH // size) * size
        if wanted <= 0:
            return
        batch = self._project.next_batch(
            wanted, annotator=holder, lease_seconds=self._options.transit_seconds, further_opinions=False
        )
        if batch.state == "exhausted" and not held:
            self._warn("No image is left to label. New ones will be queued as they come.")
        items = [item for item in batch.items if item.id not in held]
        self._renewed = held - {item.id for item in batch.items}  # their leases had lapsed, and are short now
        if batch.state == "embedding" and (odd := len(items) % size):  # rather a full task a little later
            self._project.release([item.id for item in items[-odd:]], annotator=holder)
            del items[-odd:]
        if items and all(item.url is None for item in items):
            raise Invalid("This project holds vectors but no pictures to show. Upload the files under the same ids.")
        for part_of_batch in parts(items, size if size > 1 else limits.BATCH):
            self._ledger.save({})
            self._platform.offer(self._ledger, self._offers(part_of_batch, words))
            self._hold()

    def _hold(self) -> set[str]:
        held = {image for task in self._ledger.tasks.values() for image in task.held}
        for part in parts(list(held - self._renewed), limits.ITEMS_PER_REQUEST):
            self._project.renew(part, annotator=self.link.connection, lease_seconds=_HOLD_SECONDS)
        self._renewed = held
        return held

    def _offers(self, items: Sequence[BatchItem], words: Vocabulary) -> Iterator[Offer]:
        """One picture in memory at a time."""
        for item in items:
            try:
                picture = self._project.picture(item)
            except (Gone, NotFound) as error:
                self._warn(f"{item.id!r} cannot be shown. {error}")
                continue
            hint = item.suggestion
            names = words.suggested(hint.label, hint.labels) if hint else []
            yield Offer(item.id, picture, names, hint.confidence if hint else None, item.reason)

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning("%s", message)
