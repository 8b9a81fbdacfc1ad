"""Boxes, particle detectors and what they find."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from whichnext.client import files as reading
from whichnext.client.files import Files
from whichnext.client.scope import Scope, body, in_order, listed, parts
from whichnext.shared import limits
from whichnext.shared.api.base import printable
from whichnext.shared.api.detection import (
    DRAWINGS_PER_REQUEST,
    Boxes,
    BoxesAccepted,
    BoxPage,
    DetectInput,
    Detections,
    DetectorInfo,
    DetectorList,
    DetectorRequest,
    DetectQuery,
    ImageBoxes,
    ImageDetections,
    StoredBoxes,
)
from whichnext.shared.api.pool import Job
from whichnext.shared.errors import Invalid

_CALL_BOXES = 50_000


class Detection(Scope):
    def set_boxes(self, images: Iterable[ImageBoxes | Mapping[str, Any]]) -> None:
        """Each image's boxes replace all that it had. Many go in several requests, each all or nothing."""
        call: list[ImageBoxes] = []
        for image in images:
            call.append(image if isinstance(image, ImageBoxes) else body(ImageBoxes, **image))
            if len(call) == limits.FILES_PER_REQUEST or sum(len(one.boxes) for one in call) >= _CALL_BOXES:
                self._post(BoxesAccepted, "/boxes", Boxes(images=call))
                call = []
        if call:
            self._post(BoxesAccepted, "/boxes", Boxes(images=call))

    def boxes(self, image_id: str | None = None) -> Iterator[StoredBoxes]:
        """Of one image or of all, in order of id."""
        page = BoxPage(items=[], next_cursor="")
        while page.next_cursor is not None:
            page = self._get(BoxPage, "/boxes", id=image_id, limit=limits.PAGE, cursor=page.next_cursor)
            yield from page.items

    def remove_boxes(self, image_id: str) -> None:
        self._delete("/boxes", id=image_id)

    def train_detector(self, **settings: Any) -> Job:
        """It takes the fields of `DetectorRequest`. Pass the job to `wait_for`."""
        return self._post(Job, "/detectors", body(DetectorRequest, **settings))

    def detectors(self) -> list[DetectorInfo]:
        return self._get(DetectorList, "/detectors").items

    def detect(
        self, files: Files | None = None, *, ids: Sequence[str] | None = None, **options: Any
    ) -> Iterator[ImageDetections]:
        """Files as for `upload`, or `ids` of the pool; in order, all by one version. Options as in `DetectQuery`."""
        if (files is None) == (ids is None):
            raise Invalid("Give either `files` or `ids`.")
        query = body(DetectQuery, **options).model_dump()

        def ask(request: DetectInput | None, **sent: Any) -> list[ImageDetections]:
            answer = self._post(Detections, "/detect", request, query=query, **sent)
            query["version"] = answer.detector_version
            return answer.detections

        for names in parts(listed(ids or ()), DRAWINGS_PER_REQUEST):
            yield from ask(DetectInput(ids=[*names]))
        for entries in parts(reading.entries(files or ()), DRAWINGS_PER_REQUEST):
            for call in reading.calls(entries):
                items = in_order(
                    call,
                    lambda readable: ask(None, files=[("files", ("image", data)) for _, data in readable]),
                    lambda _, error: ImageDetections(id="", error=printable(error)),
                )
                for item, (name, _) in zip(items, call, strict=True):
                    yield item.model_copy(update={"id": printable(name)})
