"""Keeping the classes and the platform's form in step. A name crosses once, so a later removal on either side holds."""

import time
from collections.abc import Callable

from whichnext.client.project import Project
from whichnext.connectors.ledger import Ledger
from whichnext.connectors.platform import Platform
from whichnext.shared.api.base import folded
from whichnext.shared.api.projects import Status
from whichnext.shared.errors import Invalid
from whichnext.shared.vocabulary import Vocabulary


def reconcile(
    project: Project, platform: Platform, ledger: Ledger, warn: Callable[[str], None]
) -> tuple[Status, Vocabulary]:
    form, status = platform.form(), project.status()
    there_at_first = set() if ledger.classes else set(map(folded, form))
    words = Vocabulary(form, status.classes)
    for name in form:
        if folded(name) not in ledger.classes and not words.ours(name):
            try:
                status = project.configure(classes=[name])
            except Invalid as error:
                warn(f"{name!r} cannot become a class: {error}")
            words = Vocabulary(form, status.classes)
    if missing := [name for name in status.classes if name not in words.on_form and folded(name) not in ledger.classes]:
        try:
            platform.extend_form(missing)
        except Invalid as error:
            warn(f"Not every class could be added to the form: {error}")
        words = Vocabulary(form := platform.form(), status.classes)
    if new := {folded(name) for name in form if words.ours(name)} - ledger.classes.keys():
        # The clock counts whole seconds. Waiting one out keeps later tasks from seeming older than the name.
        times = {name: 0 if name in there_at_first else platform.remote.clock + 1 for name in new}
        ledger.save_classes(ledger.classes | times)
        if any(times.values()):
            time.sleep(1)
    return status, words
