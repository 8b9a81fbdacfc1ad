"""One run: a real coordinator on a scratch folder, with the set's labels as its annotator."""

import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import numpy as np

from whichnext import wiring
from whichnext.services.coordinator.access.links import Links
from whichnext.services.coordinator.background.janitor import Janitor
from whichnext.services.coordinator.catalog import projects, records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.labelling import labels
from whichnext.services.coordinator.models import verdicts
from whichnext.services.coordinator.service import Coordinator
from whichnext.services.coordinator.vectors import spaces, supplied_vectors
from whichnext.shared import limits
from whichnext.shared.api.labelling import BatchRequest, LabelItem, Labels
from whichnext.shared.api.projects import ProjectChange, ProjectConfig, Status
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.extraction import EXTERNAL
from whichnext.shared.contracts.training import PredictRequest
from whichnext.shared.errors import Invalid
from whichnext.shared.options import parse
from whichnext.shared.settings import Settings
from whichnext.simulation.dataset import Dataset
from whichnext.simulation.scoring import Score, TagScore, score, score_tags
from whichnext.simulation.trial import Trial

_ADDED_NUMBERS = 32_000_000  # in one call


@contextmanager
def scratch_coordinator(settings: Settings) -> Iterator[Coordinator]:
    """Of the settings it takes only where weights and detectors are, so it can never touch a deployment's data."""
    with (
        tempfile.TemporaryDirectory(prefix="whichnext-", ignore_cleanup_errors=True) as folder,
        wiring.coordinator(
            Settings(data=Path(folder), cache=settings.cache, weights=settings.weights, allow_root=settings.allow_root)
        ) as coordinator,
    ):
        yield coordinator


class Replay:
    """Test items lie in the vector table but not in the pool, so neither geometry nor selection sees them."""

    def __init__(self, coordinator: Coordinator, dataset: Dataset, config: ProjectConfig, trial: Trial) -> None:
        self._coordinator, self._dataset, self._trial = coordinator, dataset, trial
        self._name = uuid.uuid4().hex
        self.asked: list[int] = []
        backend = coordinator.backend
        given = {
            **config.model_dump(),
            "classes": dataset.classes,
            "seed": trial.seed,
            "task": "multi" if dataset.tagged else "single",
        }
        change = parse(
            ProjectChange, given if dataset.encoder else {**given, "encoder": EXTERNAL, "encoder_options": {}}
        )
        self._classes = projects.put(backend, self._name, change).classes
        if len(self._classes) < len(dataset.classes):
            raise Invalid("Two classes differ only in spaces or accents. Rename one.")
        if dataset.encoder:
            spaces.identified(backend, coordinator.project(self._name), dataset.encoder)
        identity = dataset.encoder.identity if dataset.encoder else None
        step = max(1, min(limits.VECTORS_PER_REQUEST, _ADDED_NUMBERS // dataset.vectors.shape[1]))
        for start in range(0, len(trial.pool), step):
            part, project = trial.pool[start : start + step], coordinator.project(self._name)
            added = supplied_vectors.add(backend, project, [*map(str, part)], dataset.vectors[part], identity=identity)
            if refused := next((item for item in added.items if item.error), None):
                raise Invalid(f"Item {int(refused.id) + 1} of {dataset.name}: {refused.error}")
        self._scored = trial.pool if trial.test is None else trial.test
        project = coordinator.project(self._name)
        key = spaces.write_shard(backend, project, dataset.vectors[self._scored])
        with backend.db.write() as connection:
            self._rows = spaces.append(connection, project.space, key, len(self._scored)) + np.arange(len(self._scored))

    def __enter__(self) -> Self:
        self.answer(self._trial.start.tolist())
        return self

    def __exit__(self, *_: object) -> None:
        projects.remove(self._coordinator.backend, self._coordinator.project(self._name))
        Janitor(self._coordinator.backend, grace=0).purge_deleted_projects()

    @property
    def project(self) -> Project:
        return self._coordinator.project(self._name)

    def label_up_to(self, count: int) -> None:
        """In one batch, as far as the limit on batches allows."""
        while len(self.asked) < min(count, len(self._trial.pool)):
            self._ask(min(count - len(self.asked), limits.BATCH))

    def status(self) -> Status:
        """Once the model holds every label."""
        self._version()
        with self._coordinator.backend.db.read() as connection:
            return projects.status(connection, records.named(connection, self._name))

    def predictions(self) -> tuple[Array, Array]:
        """The truth and the model's scores for the scored items that were not asked about."""
        backend, version = self._coordinator.backend, self._version()
        assert version is not None
        with backend.db.read() as connection:
            table = spaces.table(connection, records.named(connection, self._name).space)
        unseen = ~np.isin(self._scored, self.asked)
        scores = backend.training.predict(
            PredictRequest(model=version.key, table=table, rows=self._rows[unseen])
        ).values
        return self._dataset.labels[self._scored[unseen]], scores

    def score(self, top_k: int | None = None) -> Score | TagScore | None:
        """None while the model has nothing to go on. Tags are given by their thresholds, or else the `top_k` best."""
        version = self._version()
        if version is None or not version.can_predict:
            return None
        truth, scores = self.predictions()
        if not self._dataset.tagged:
            return score(len(self.asked), truth, scores)
        return score_tags(len(self.asked), truth, scores, verdicts.decided(version, scores, top_k))

    def _version(self) -> Record | None:
        return self._coordinator.trainer.version(self._coordinator.project(self._name), complete=True)

    def _ask(self, count: int) -> None:
        project, request = self._coordinator.project(self._name), BatchRequest(n=count, lease_seconds=0)
        batch = self._coordinator.batches.next(project, request, Links(b""), wait=True)
        self.answer([int(item.id) for item in batch.items])

    def answer(self, items: list[int]) -> None:
        names = np.array(self._classes, object)
        answers = [LabelItem(id=str(item), labels=[*np.atleast_1d(names[self._trial.answers[item]])]) for item in items]
        entries = labels.from_json(Labels.model_construct(labels=answers))
        labels.submit(self._coordinator.backend, self._coordinator.project(self._name), entries)
        self.asked += items
