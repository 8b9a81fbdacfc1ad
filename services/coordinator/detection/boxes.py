"""The boxes that people drew on a project's images."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, delete, insert, select

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.detection_tables import boxed_images
from whichnext.services.coordinator.db.schema import images
from whichnext.services.coordinator.images import pool, sources
from whichnext.services.coordinator.receipts import Receipt
from whichnext.shared import decoding, voc
from whichnext.shared.api.detection import BOXES_PER_REQUEST, Box, BoxesAccepted, BoxPage, ImageBoxes, StoredBoxes
from whichnext.shared.contracts.detection import SMALLEST
from whichnext.shared.errors import BadImage, Conflict, Invalid, TooLarge, listing

WITH_BOXES = select(
    images,
    boxed_images.c.width,
    boxed_images.c.height,
    boxed_images.c.boxes,
    boxed_images.c.digest.is_distinct_from(images.c.digest).label("stale"),
).join_from(images, boxed_images)


def put_voc(
    backend: Backend, project: Project, files: Iterable[tuple[str, bytes]], prefix: str, receipt: Receipt
) -> BoxesAccepted:
    annotations, room = [], BOXES_PER_REQUEST
    for name, data in files:
        annotations.append(voc.read(name, data))
        if (room := room - len(annotations[-1].content.boxes)) < 0:
            raise TooLarge(f"There are more boxes than the limit of {BOXES_PER_REQUEST:,}. Split the request.")
    with backend.db.read() as connection:
        known = pool.by_name(connection, project.id, {name for one in annotations for name in one.candidates(prefix)})
    given = [one.content.model_copy(update={"id": one.image_among(known, prefix)}) for one in annotations]
    return put(backend, project, given, "", receipt)


def put(
    backend: Backend, project: Project, given: Sequence[ImageBoxes], prefix: str, receipt: Receipt
) -> BoxesAccepted:
    """Each image's boxes take the place of all that it had. All or nothing."""
    names = [prefix + one.id for one in given]
    if twice := [repr(name) for name, count in Counter(names).items() if count > 1]:
        raise Invalid(f"These images come twice: {listing(twice)}. Send all of an image's boxes together.")
    with backend.db.read() as connection:
        known = pool.by_name(connection, project.id, names)
    if missing := [name for name in names if name not in known]:
        raise Invalid(pool.no_such_image(missing[0]))
    rows = [_row(backend, project, known[name], one) for name, one in zip(names, given, strict=True)]
    ids = [image.id for image in known.values()]
    with backend.db.write() as connection:
        if pool.count(connection, images.c.id.in_(ids)) < len(ids):
            raise Conflict("One of the images was deleted meanwhile. Send the boxes of the others again.")
        connection.execute(delete(boxed_images).where(boxed_images.c.image_id.in_(ids)))
        connection.execute(insert(boxed_images), rows)
        return receipt.keep(connection, BoxesAccepted(images=len(rows), boxes=sum(len(one.boxes) for one in given)))


def remove(backend: Backend, project: Project, name: str, receipt: Receipt) -> None:
    with backend.db.write() as connection:
        image = pool.one(connection, project.id, name)
        connection.execute(delete(boxed_images).where(boxed_images.c.image_id == image.id))
        receipt.keep(connection, None)


def page(connection: Connection, project: Project, name: str | None, limit: int, cursor: str | None) -> BoxPage:
    """In order of id. A page of crowded images ends early."""
    query = WITH_BOXES.where(images.c.project_id == project.id, images.c.name > (cursor or ""))
    if name is not None:
        query = query.where(images.c.id == pool.one(connection, project.id, name).id)
    items: list[StoredBoxes] = []
    room = BOXES_PER_REQUEST // 10
    with connection.execute(query.order_by(images.c.name).limit(limit + 1).execution_options(yield_per=25)) as found:
        for image in found:
            if len(items) == limit or room < 0:
                return BoxPage(items=items, next_cursor=items[-1].id)
            boxes = [Box(**dict(zip(Box.model_fields, row, strict=True))) for row in image.boxes]
            items.append(
                StoredBoxes(id=image.name, boxes=boxes, width=image.width, height=image.height, stale=image.stale)
            )
            room -= len(boxes)
    return BoxPage(items=items, next_cursor=None)


def teaching(row: Sequence[Any], size: tuple[int, int]) -> tuple[list[float], bool]:
    """A stored box's part inside the picture, and whether it is to be learnt from."""
    _, *edges, difficult = row
    left, top, right, bottom = inside = [min(max(edge, 0), end) for edge, end in zip(edges, 2 * size, strict=True)]
    return inside, not difficult and (right - left) * (bottom - top) >= SMALLEST**2


def _row(backend: Backend, project: Project, image: Record, given: ImageBoxes) -> dict[str, Any]:
    try:
        if image.digest is None:
            raise BadImage("Only a vector was sent for it. Upload its file.")
        file = sources.for_encoder(project, image)
        width, height = size = decoding.upright_size(file if isinstance(file, bytes) else backend.store.get(file))
    except BadImage as error:
        raise Invalid(f"{image.name!r}: {error}") from None
    if (stated := (given.width or width, given.height or height)) != size:
        remedy = "Draw them on the picture as its EXIF tag turns it." if stated == size[::-1] else "Scale them to it."
        raise Invalid(
            f"The boxes of {image.name!r} are for {stated[0]} x {stated[1]} pixels, "
            f"but the upright image has {width} x {height}. {remedy}"
        )
    for number, box in enumerate(given.boxes, 1):
        if not (0 <= box.left + box.right <= 2 * width and 0 <= box.top + box.bottom <= 2 * height):
            raise Invalid(
                f"The middle of box {number} of {image.name!r} lies outside its {width} x {height} pixels. "
                "Give left, top, right and bottom in pixels of the upright picture."
            )
    boxes = [[*vars(box).values()] for box in given.boxes]
    labels = sorted({row[0] for row in boxes if teaching(row, size)[1]})
    owners = {"image_id": image.id, "project_id": project.id, "digest": image.digest}
    return {**owners, "width": width, "height": height, "labels": labels, "boxes": boxes}
