"""The coordinator: its parts, and the threads that work in the background."""

import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Self

from whichnext.services.coordinator import pairing
from whichnext.services.coordinator.access import links
from whichnext.services.coordinator.auditing import settling
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.background import jobs
from whichnext.services.coordinator.background.janitor import Janitor
from whichnext.services.coordinator.background.repairs import Repairs
from whichnext.services.coordinator.catalog import projects, records
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.detection import detectors
from whichnext.services.coordinator.images import home_folder, imports
from whichnext.services.coordinator.labelling import recount, rules
from whichnext.services.coordinator.models import bulk_predictions, versions
from whichnext.services.coordinator.models.trainer import Trainer
from whichnext.services.coordinator.platforms import webhooks
from whichnext.services.coordinator.receipts import NO_RECEIPT, Receipt
from whichnext.services.coordinator.selection.batches import Batches
from whichnext.services.coordinator.study import study_machine
from whichnext.services.coordinator.vectors.embedding import Embedder
from whichnext.shared.api.models import TrainRequest, VersionInfo
from whichnext.shared.api.pool import Job
from whichnext.shared.api.projects import ProjectChange
from whichnext.shared.errors import Conflict

_STOP_SECONDS = 10


class Coordinator:
    def __init__(self, backend: Backend) -> None:
        try:
            pairing.check(backend)
            self.signing_key = links.signing_key(backend.db)
        except BaseException:
            backend.db.close()
            raise
        self.backend = backend
        self.trainer = Trainer(backend)
        self.batches = Batches(backend, self.trainer)
        self.repairs = Repairs(backend, self.trainer.retrain)
        self._threads: list[threading.Thread] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.backend.stopping.set()
        for event in list(self.backend.work.values()):
            event.set()
        for thread in self._threads:
            thread.join(_STOP_SECONDS)  # one that is downloading may take longer, and its job resumes anyway
        self.trainer.close()
        if self.backend.cluster:
            self.backend.cluster.close()
        self.backend.db.close()
        for replicas in self.backend.replicas:
            replicas.close()

    def start_background_work(self) -> None:
        backend = self.backend
        with backend.db.write() as connection:
            if backend.db.alone(connection):
                jobs.release_all(connection)
                webhooks.release_all(connection)
        self._spawn(partial(jobs.work, backend, jobs.IMPORT, partial(imports.run, backend)))
        self._spawn(partial(jobs.work, backend, jobs.EMBED, Embedder(backend, self.trainer.retrain).step))
        self._spawn(partial(detectors.work, backend))
        self._spawn(partial(webhooks.deliver, backend))
        self._spawn(partial(jobs.work, backend, jobs.RULES, partial(rules.step, backend, self.trainer.retrain)))
        self._spawn(partial(jobs.work, backend, recount.KIND, partial(recount.step, backend, self.trainer.retrain)))
        self._spawn(partial(study_machine.work, backend))
        self._spawn(partial(jobs.work, backend, jobs.AUDIT, partial(settling.step, backend)))
        self._spawn(partial(jobs.work, backend, bulk_predictions.KIND, partial(bulk_predictions.step, backend)))
        self._spawn(Janitor(backend).run)
        backend.store.on_fault = self.repairs.suspect
        self._spawn(self.repairs.run)
        for replicas in backend.replicas:
            self._spawn(partial(replicas.watch, backend.stopping))

    def check_ready(self) -> None:
        """The workers are not asked: without them a coordinator still takes labels, so it must stay in service."""
        with self.backend.db.read() as connection:
            records.find(connection, "")

    def project(self, name: str) -> Project:
        with self.backend.db.read() as connection:
            return records.named(connection, name)

    def serve_folder(
        self, name: str, change: ProjectChange, folder: Path, *, watch: bool, labelled: bool = False
    ) -> Job:
        """Create or reopen the project, and import the folder in the background."""
        with self.backend.db.read() as connection:
            existing = records.find(connection, name)
        if existing:
            home_folder.check_related(self.backend, existing, folder)
        projects.put(self.backend, name, change)
        project = self.project(name)
        if watch:
            imported = home_folder.states(self.backend, folder)
            self._spawn(partial(home_folder.watch, self.backend, project, folder, imported, labelled=labelled))
        return home_folder.adopt(self.backend, project, folder, labelled=labelled)

    def train(self, project: Project, request: TrainRequest, receipt: Receipt = NO_RECEIPT) -> VersionInfo:
        if change := request.model_dump(exclude_none=True):
            projects.put(self.backend, project.name, ProjectChange(**change), only=project.id)
        version = self.trainer.version(project, complete=True)
        if version is None:
            raise Conflict("There is nothing to train on yet. Add vectors first.")
        with self.backend.db.write() as connection:
            return receipt.keep(connection, versions.describe(connection, version))

    def _spawn(self, work: Callable[[], None]) -> None:
        self._threads.append(threading.Thread(target=work, daemon=True))
        self._threads[-1].start()
