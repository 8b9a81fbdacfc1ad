"""An image's bytes, from the store or from the file that it references."""

import io
from collections.abc import Callable, Sequence
from functools import partial

from sqlalchemy import select

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog.records import Project, Record, image_key
from whichnext.services.coordinator.db.schema import images, projects
from whichnext.services.coordinator.images import places
from whichnext.shared import decoding, store
from whichnext.shared.errors import BadImage, Gone, NotFound
from whichnext.shared.s3 import SCHEME, read_ahead

_RENDERED_SIDE = 2048


def for_encoder(project: Project, image: Record) -> bytes | str:
    """The key of a stored file. A file in place travels as bytes, so that workers need no access to its folder."""
    if image.digest is None:
        raise BadImage("Only a vector of another encoder was sent for this image. Upload its file.")
    return unchanged(image) if image.path else project.image_key(image.digest)


def loaders(project: Project, found: Sequence[Record]) -> list[Callable[[], bytes | str]]:
    """`for_encoder` of each, to be called in order. Objects on S3 are fetched several at a time."""
    plain: list[Callable[[], bytes | str]] = [partial(for_encoder, project, image) for image in found]
    return read_ahead(plain) if any((image.path or "").startswith(SCHEME) for image in found) else plain


def start(backend: Backend, project: Project, image: Record, count: int) -> bytes:
    """The first bytes. Empty for a file in place that was touched."""
    if not image.path:
        return backend.store.get(project.image_key(image.digest), count)
    place = places.place_of(image.path)
    return places.read_start(place, count) if places.state(place) == (image.size, image.modified) else b""


def picture(backend: Backend, image_id: int, size: int | None) -> tuple[bytes, str]:
    """Bytes that any browser shows as the encoder saw them, and their media type."""
    query = select(images, projects.c.uid).join(projects).where(images.c.id == image_id, projects.c.name.is_not(None))
    with backend.db.read() as connection:
        image = connection.execute(query).first()
    if image is None or image.digest is None:
        raise NotFound("This image was deleted.")
    try:
        data = unchanged(image) if image.path else backend.store.get(image_key(image.uid, image.digest))
    except BadImage as error:
        raise Gone("The file has changed or moved since it was imported. Import it again with `replace`.") from error
    if size is None and (media_type := decoding.browser_type(data)):
        return data, media_type
    side = size or _RENDERED_SIDE
    rendered = decoding.decode(data, side)
    rendered.thumbnail((side, side))
    buffer = io.BytesIO()
    rendered.info.clear()
    rendered.save(buffer, "JPEG", quality=90)
    return buffer.getvalue(), "image/jpeg"


def unchanged(image: Record) -> bytes:
    """The digest also keeps a link swapped in later from exposing a file outside the roots."""
    data = places.read_image(places.place_of(image.path))
    if store.digest(data) != image.digest:
        raise BadImage("The file has changed since it was imported. Import it again.")
    return data
