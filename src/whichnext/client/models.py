"""A project's model versions and their predictions."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from numpy.typing import ArrayLike
from pydantic_core import to_json

from whichnext.client import files as reading
from whichnext.client.files import Files, Progress, StrPath
from whichnext.client.pool import matrix
from whichnext.client.scope import Scope, body, in_order, listed, parts
from whichnext.shared import limits
from whichnext.shared.api.base import printable
from whichnext.shared.api.models import (
    BulkPrediction,
    Prediction,
    Predictions,
    Serving,
    TrainRequest,
    VersionInfo,
    VersionList,
)
from whichnext.shared.api.pool import Job
from whichnext.shared.errors import Invalid

_CALL_ITEMS = limits.SCORES_PER_REQUEST // limits.CLASSES
_CALL_NUMBERS = limits.TEXT_BODY_BYTES // 64  # each takes under 32 bytes as JSON


class Models(Scope):
    def predict(
        self,
        files: Files | None = None,
        *,
        ids: Sequence[str] | None = None,
        vectors: ArrayLike | None = None,
        version: int | None = None,
        top_k: int | None = None,
        progress: Progress | None = None,
    ) -> Predictions:
        """Files as for `upload`, `ids` of the pool, or `vectors`; any number of them, all by one version."""
        if (files is None) == (ids is None and vectors is None):
            raise Invalid("Give one of `files`, `ids` and `vectors`.")
        if files is not None:
            total = len(entries := reading.entries(files))
            answers = self.predict_in_parts(entries, version=version, top_k=top_k)
        else:
            total, requests = _requests(ids, vectors)
            answers = self._predict_each(requests, {"version": version, "top_k": top_k})
        whole = Predictions(model_version=version, predictions=[])
        with reading.reporting("Predicting", progress) as report:
            for answer in answers:
                whole.model_version = answer.model_version
                whole.predictions += answer.predictions
                report(len(whole.predictions), total)
        return whole

    def predict_in_parts(
        self, files: Files, *, version: int | None = None, top_k: int | None = None
    ) -> Iterator[Predictions]:
        """As `predict`, but giving each request's answer as it comes."""

        def ask(call: list[tuple[str, bytes]]) -> list[Prediction]:
            nonlocal version
            unnamed = [("files", ("image", data)) for _, data in call]
            answer = self._post(Predictions, "/predict", query={"version": version, "top_k": top_k}, files=unnamed)
            version = answer.model_version
            return answer.predictions

        for call in reading.calls(reading.entries(files)):
            items = in_order(call, ask, lambda _, error: Prediction(id="", error=printable(error)))
            for item, (name, _) in zip(items, call, strict=True):
                item.id = printable(name)
            yield Predictions(model_version=version, predictions=items)

    def predict_pool(self, *, version: int | None = None, top_k: int | None = None) -> Job:
        """Start predicting every image of the pool. `wait` for the job, then `save_predictions`."""
        return self._post(Job, "/predictions", body(BulkPrediction, version=version, top_k=top_k))

    def save_predictions(self, job: Job, to: StrPath, *, format: Literal["csv", "jsonl"] = "csv") -> Path:
        return self._download(f"/predictions/{job.id}", to, format=format)

    def train(self, learner: str | None = None, options: Mapping[str, Any] | None = None) -> VersionInfo:
        """The version that holds every label so far. `learner` also becomes the project's."""
        return self._post(VersionInfo, "/models", body(TrainRequest, learner=learner, learner_options=options))

    def versions(self) -> VersionList:
        return self._get(VersionList, "/models")

    def serve(self, version: int | Literal["latest"]) -> VersionList:
        """Pin or roll back the version that predicts, or follow the newest again."""
        return self._session.call(VersionList, "PUT", self._path + "/models/serving", body(Serving, version=version))

    def _predict_each(self, requests: Iterable[bytes], query: dict[str, int | None]) -> Iterator[Predictions]:
        for request in requests:
            answer = self._post(Predictions, "/predict", query=query, content=request)
            query["version"] = answer.model_version
            yield answer


def _requests(ids: Sequence[str] | None, vectors: ArrayLike | None) -> tuple[int, Iterator[bytes]]:
    """As JSON. httpx's own encoder is slow on numbers, and would refuse every vector for one NaN."""
    if vectors is None:
        names = listed(() if ids is None else ids)
        return len(names), (json.dumps({"ids": part}).encode() for part in parts(names, _CALL_ITEMS))
    rows = matrix(vectors, ids)
    names = [printable(str(name)) for name in (range(len(rows)) if ids is None else ids)]
    size = min(_CALL_ITEMS, _CALL_NUMBERS // rows.shape[1] + 1)
    spans = (slice(start, start + size) for start in range(0, len(rows), size))
    return len(rows), (to_json({"ids": names[span], "vectors": rows[span].tolist()}) for span in spans)
