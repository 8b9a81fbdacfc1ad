"""COCO, which knows no label for a whole picture: each is an annotation whose box is the picture."""

from collections import defaultdict
from collections.abc import Iterator
from typing import IO, Any

from whichnext.services.coordinator.exchange import archives, json_text
from whichnext.services.coordinator.exchange.rows import HUMAN, Snapshot
from whichnext.services.coordinator.exchange.sheet import Foreign, Notes, Sheet, is_human


class _Category(Foreign):
    id: str
    name: str


class _Image(Notes):
    id: str
    file_name: str


class _Annotation(Foreign):
    image_id: str
    category_id: str


def write(snapshot: Snapshot) -> Iterator[str]:
    numbers = {name: number for number, name in enumerate(snapshot.classes, 1)}

    def images(sizes: IO[str]) -> Iterator[dict[str, Any]]:
        for number, row in enumerate(snapshot.rows(), 1):
            width, height = row.picture.size()
            sizes.write(f"{width} {height}\n")
            yield {"id": number, "file_name": row.id, "width": width, "height": height, **row.notes()}

    def annotations(sizes: IO[str]) -> Iterator[dict[str, Any]]:
        sizes.seek(0)
        for number, (row, size) in enumerate(zip(snapshot.rows(), sizes, strict=True), 1):
            width, height = map(int, size.split())
            whole = {"bbox": [0, 0, width, height], "area": width * height, "segmentation": [], "iscrowd": 0}
            for name in row.labels:
                yield {"image_id": number, "category_id": numbers[name], **whole, "source": row.source}

    yield f'{{"info": {json_text.dumps({"description": snapshot.project})},\n"licenses": [],\n"categories": '
    yield from json_text.array({"id": number, "name": name, "supercategory": ""} for name, number in numbers.items())
    with archives.scratch() as sizes:
        yield ',\n"images": '
        yield from json_text.array(images(sizes))
        yield ',\n"annotations": '
        yield from json_text.array({"id": number, **one} for number, one in enumerate(annotations(sizes), 1))
    yield "}\n"


def read(file: IO[bytes], sheet: Sheet) -> None:
    """An image's labels are the categories of its annotations. One without any is passed over unless we wrote it."""
    names: dict[str, str] = {}
    for number, record in enumerate(json_text.items(file, "categories"), 1):
        if category := sheet.parsed(f"category {number}", _Category, record):
            names[category.id] = category.name
    sheet.classes = [(name,) for name in names.values()]
    labels: defaultdict[str, list[str]] = defaultdict(list)
    for number, record in enumerate(json_text.items(file, "annotations"), 1):
        if annotation := sheet.parsed(place := f"annotation {number}", _Annotation, record):
            if (name := names.get(annotation.category_id)) is None:
                sheet.fail(place, f"there is no category {annotation.category_id}. Add it to `categories`.")
            elif name not in labels[annotation.image_id]:
                labels[annotation.image_id].append(name)
    seen: set[str] = set()
    for number, record in enumerate(json_text.items(file, "images"), 1):
        if image := sheet.parsed(place := f"image {number}", _Image, record):
            if image.id in seen:
                sheet.fail(place, f"an earlier image also has the id {image.id}. Give each its own.")
            elif image.id in labels or image.source == HUMAN or not is_human(image.source):
                sheet.add_names(place, [image.file_name], labels.get(image.id, ()), image)
            seen.add(image.id)
    for image_id in [image_id for image_id in labels if image_id not in seen]:
        sheet.fail(f"image_id {image_id}", "annotations name it, but `images` does not. Add it there.")
