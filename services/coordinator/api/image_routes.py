"""Images and vectors, in and out."""

import tempfile
from collections.abc import Iterator
from functools import partial
from typing import IO, Annotated

from fastapi import Path, Query, Response
from fastapi.responses import StreamingResponse

from whichnext.services.coordinator.api import permissions
from whichnext.services.coordinator.api.bodies import MULTIPART, Body, takes
from whichnext.services.coordinator.api.call import ThisCall
from whichnext.services.coordinator.api.routing import Router
from whichnext.services.coordinator.background import jobs
from whichnext.services.coordinator.images import admission, browsing, imports, sources, uploads
from whichnext.services.coordinator.vectors import stored_vectors, supplied_vectors
from whichnext.shared import limits, npz
from whichnext.shared.api.pool import ImagePage, ImageState, Import, Job, JobList, Outcomes, Vectors
from whichnext.shared.errors import UnsupportedMedia
from whichnext.shared.http.guard import SIGNED_PREFIX
from whichnext.shared.http.schema import gives

top = Router(tags=["images"])
router = Router(tags=["images"])

IdInPath = Annotated[str, Path(alias="id")]
IdInQuery = Annotated[str, Query(alias="id")]

_IMAGE_HEADERS = {
    "Access-Control-Allow-Origin": "*",
    "Cross-Origin-Resource-Policy": "cross-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, max-age=60",
}


@router.post("/images", openapi_extra=takes(None, MULTIPART))
def upload_images(call: ThisCall, body: Body, id_prefix: str = "", replace: bool = False) -> Outcomes:
    """The bytes are on disk before the answer; embedding follows. A part's file name is the image's id."""
    if body.files is None:
        raise UnsupportedMedia("Send multipart/form-data with a part `files` for each image: curl -F files=@cat.jpg")
    receipt = call.receipt(content=body.content())
    return uploads.add(call.backend, call.project, body.files, id_prefix=id_prefix, replace=replace, receipt=receipt)


@router.get("/images")
def list_images(
    call: ThisCall,
    state: ImageState | None = None,
    label: str | None = None,
    limit: Annotated[int, Query(ge=1, le=limits.PAGE)] = 100,
    cursor: str | None = None,
) -> ImagePage:
    project = call.project
    with call.backend.db.read() as connection:
        return browsing.page(connection, project, call.links, state, label, limit, cursor)


@router.delete("/images/{id:path}", status_code=204, openapi_extra=takes())
def delete_image(image_id: IdInPath, call: ThisCall) -> None:
    receipt, project = call.receipt(204), call.project
    with call.backend.db.write() as connection:
        admission.remove(call.backend, connection, project, image_id)
        receipt.keep(connection, None)
    if project.last_version:
        call.coordinator.trainer.retrain(project.id)


@router.delete("/images", status_code=204, openapi_extra=takes())
def delete_image_by_query(image_id: IdInQuery, call: ThisCall) -> None:
    delete_image(image_id, call)


@router.post("/imports", status_code=202, openapi_extra=takes(Import))
def start_import(call: ThisCall, body: Body) -> Job:
    """The job is done once its files are embedded. Repeating it reads only new and changed files."""
    permissions.check_reading(call.caller, call.project, "import the server's files")
    return imports.start(call.backend, call.project, body.parse(Import), call.receipt(202))


@router.get("/imports")
def list_imports(call: ThisCall) -> JobList:
    """The last 50, newest first."""
    project = call.project
    with call.backend.db.read() as connection:
        return jobs.recent_imports(connection, project)


@router.post("/vectors", openapi_extra=takes(Vectors, npz.MEDIA_TYPE))
def add_vectors(
    call: ThisCall, body: Body, id_prefix: str = "", replace: bool = False, encoder: str | None = None
) -> Outcomes:
    """For the encoder `external`; or from `whichnext embed`, with the identity that it printed as `encoder`."""
    receipt = call.receipt(content=body.content())
    vectors: supplied_vectors.Vectors
    if body.spool:
        ids, vectors = npz.read(body.spool)
    else:
        ids, vectors = (parsed := body.parse(Vectors)).ids, parsed.vectors
    ids = [name and id_prefix + name for name in ids]
    return supplied_vectors.add(
        call.backend, call.project, ids, vectors, identity=encoder, replace=replace, receipt=receipt
    )


@router.get("/vectors", response_class=Response, responses=gives(npz.MEDIA_TYPE))
def get_vectors(call: ThisCall) -> Response:
    """The arrays `ids` and `vectors`."""
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
    stored_vectors.write_all(call.backend, call.project.id, file)
    return StreamingResponse(_drained(file), headers={"Content-Length": str(file.tell())}, media_type=npz.MEDIA_TYPE)


@top.get(
    SIGNED_PREFIX + "{number}/{signature}",
    response_class=Response,
    responses=gives("image/jpeg", "image/png", "image/webp"),
)
def signed_image(
    call: ThisCall, number: int, signature: str, size: Annotated[int | None, Query(ge=16, le=4096)] = None
) -> Response:
    """Needs no token. With `size`, a JPEG no larger than that; always upright, in a format that browsers show."""
    call.links.verify(number, signature)
    data, media_type = sources.picture(call.backend, number, size)
    return Response(data, headers=_IMAGE_HEADERS, media_type=media_type)


def _drained(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(partial(file.read, limits.MIB), b"")
