"""A model version out, as one ONNX file."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import update

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.db import schema
from whichnext.services.coordinator.models import predictions, versions
from whichnext.services.coordinator.models.trainer import Trainer
from whichnext.services.coordinator.vectors import spaces
from whichnext.shared.api.exchange import ModelInput
from whichnext.shared.contracts.graphs import EncoderGraphRequest, ModelGraphRequest
from whichnext.shared.errors import Conflict
from whichnext.shared.store import Store, new_key


@dataclass(frozen=True)
class ModelFile:
    name: str
    size: int
    chunks: Iterator[bytes]


def write(
    backend: Backend, trainer: Trainer, project: Project, number: int | None, takes: ModelInput | None, portable: bool
) -> ModelFile:
    """The version is kept from then on, so that /predict can always be compared with the file."""
    version = predictions.serving(backend, trainer, project, number)
    if version is None or not version.can_predict:
        raise Conflict(versions.NOTHING_TO_GO_ON)
    with backend.db.write() as connection:
        space, info = spaces.load(connection, version.space_id), versions.describe(connection, version)
        if space.external and takes == "pixels":
            raise Conflict("This project's encoder is 'external', so its model takes vectors. Leave out `input`.")
        this = (schema.versions.c.project_id == project.id) & (schema.versions.c.number == version.number)
        connection.execute(update(schema.versions).where(this).values(kept=True))
    metadata = {
        "classes": json.dumps(info.classes),
        "task": version.task,
        "version": str(info.version),
        "project": project.name,
        "learner": info.learner,
        "encoder": info.encoder,
        "thresholds": json.dumps(versions.thresholds_of(version) or {}),
    }
    first_half, key = (new_key(project.folder_key("exports")) for _ in range(2))
    encodes = not space.external and takes != "vectors"
    try:
        if encodes:
            request = EncoderGraphRequest(key=first_half, encoder=space.prepared_encoder, portable=portable)
            if not backend.encoder_graphs.write_encoder_graph(request).matches(space.info):
                raise Conflict(f"The encoder is no longer the {info.encoder} of this version. Export a newer one.")
        with backend.db.read() as connection:
            table = spaces.table(connection, spaces.load(connection, space.id))
        backend.model_graphs.write_model_graph(
            ModelGraphRequest(
                key=key,
                model=version.key,
                table=table,
                encoder=first_half if encodes else None,
                thresholds=version.thresholds,
                metadata=metadata,
            )
        )
    finally:
        backend.store.discard(first_half)
    size, chunks = backend.store.stream(key)
    return ModelFile(f"model-{version.number}.onnx", size, _once(backend.store, key, chunks))


def _once(store: Store, key: str, chunks: Iterator[bytes]) -> Iterator[bytes]:
    try:
        yield from chunks
    finally:
        store.discard(key)
