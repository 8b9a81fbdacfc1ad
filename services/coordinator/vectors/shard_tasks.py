"""The pieces of bulk work. They need the store but no database, so that a cluster's worker can do them."""

import io
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import cast

from PIL import Image

from whichnext.services.coordinator.catalog.records import Record
from whichnext.services.coordinator.images import sources
from whichnext.services.coordinator.models import verdicts
from whichnext.shared.api.models import Prediction
from whichnext.shared.contracts.extraction import EmbedRequest, EncoderChoice, EncoderInfo, FeatureExtraction
from whichnext.shared.contracts.training import ModelTraining, PredictRequest
from whichnext.shared.contracts.wire import Nothing, Wire
from whichnext.shared.errors import BadImage, Unavailable
from whichnext.shared.store import Store

EMBED = "embed"
PREDICT = "predict"

_READERS = 16


class File(Wire):
    digest: str
    key: str  # in the store, unless
    path: str | None  # it is referenced in place


class EmbedShard(Wire):
    encoder: EncoderChoice
    info: EncoderInfo  # that the vectors must have
    files: list[File]  # with none, a blank picture tries the encoder
    key: str  # where the vectors of the good files go, in order
    marker: str | None = None  # written first, to show that a worker has begun


class ShardEmbedded(Wire):
    errors: list[str | None]
    unread: list[int]  # the files in place that this worker could not read as they were imported
    seconds: float


class Decider(Wire):
    """What `verdicts` needs of a version."""

    classes: list[str]
    task: str | None
    thresholds: list[float | None] | None


class PredictShard(Wire):
    request: PredictRequest
    version: Decider
    top_k: int | None
    images: list[int]  # their ids in the database, so that the result names none that is deleted later
    errors: list[str | None]  # the request holds those without one
    key: str  # where the predictions go, as JSON lines


def embed(extraction: FeatureExtraction, store: Store, task: EmbedShard) -> ShardEmbedded:
    if task.marker:
        store.put(task.marker, b"", durable=False)
    if not (info := extraction.describe(task.encoder)).matches(task.info):
        raise Unavailable(
            f"Its vectors would be {info.identity}, and the pool's are {task.info.identity}. "
            "Give it the same release and weights as the feature-extraction service."
        )
    started, distinct = time.monotonic(), list(dict.fromkeys(task.files))
    with ThreadPoolExecutor(_READERS) as readers:
        contents = dict(zip(distinct, readers.map(partial(_content, store), distinct), strict=True))
    readable = {file.digest: content for file, content in contents.items() if not isinstance(content, BadImage)}
    images = [*readable.values()] if task.files else [_blank()]
    reply = extraction.embed(EmbedRequest(encoder=task.encoder, images=images))
    rows = {digest: row for row, digest in enumerate(readable)}
    unread = {index for index, file in enumerate(task.files) if isinstance(contents[file], BadImage)}
    errors = [str(contents[f]) if i in unread else reply.errors[rows[f.digest]] for i, f in enumerate(task.files)]
    if good := [rows[file.digest] for file, error in zip(task.files, errors, strict=True) if error is None]:
        store.put_matrix(task.key, reply.vectors[good])
    return ShardEmbedded(errors=errors, unread=sorted(unread), seconds=time.monotonic() - started)


def predict(training: ModelTraining, store: Store, task: PredictShard) -> Nothing:
    outcomes = [(str(image), error) for image, error in zip(task.images, task.errors, strict=True)]
    scored, found = [image for image, error in outcomes if error is None], []
    if scored:
        scores = training.predict(task.request).values
        found = verdicts.predictions(cast(Record, task.version), scored, scores, task.top_k)
    answers = iter(found)
    items = (next(answers) if error is None else Prediction(id=image, error=error) for image, error in outcomes)
    store.put(task.key, "".join(item.model_dump_json() + "\n" for item in items).encode())
    return Nothing()


def _content(store: Store, file: File) -> bytes | BadImage:
    try:
        return sources.unchanged(cast(Record, file)) if file.path else store.get(file.key)
    except BadImage as error:
        return error


def _blank() -> bytes:
    Image.new("RGB", (224, 224), "grey").save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()
