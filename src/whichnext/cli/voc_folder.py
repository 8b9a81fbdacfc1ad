"""A folder of images and PASCAL VOC files: in the original layout, side by side, or in folders near each other."""

from collections import defaultdict
from pathlib import Path, PurePosixPath

from whichnext.shared import folders, voc
from whichnext.shared.api.detection import ImageBoxes
from whichnext.shared.errors import Invalid, NotFound, listing


def read(folder: Path, split: str | None = None) -> list[tuple[ImageBoxes, Path]]:
    """Each image's boxes, under its path below the folder, and its file."""
    images = folders.scan(folder).files
    places = defaultdict(list)
    for name in images:
        places[PurePosixPath(name).name].append(name)
    found, problems = {}, []
    for below in _annotation_files(folder, split):
        try:
            annotation = voc.read(below.as_posix(), (folder / below).read_bytes())
            name = _nearest(annotation, below, places)
            if name in found:
                raise Invalid(f"{below.as_posix()} is the second file for {name}. Remove one.")
            found[name] = annotation.content.model_copy(update={"id": name}), images[name]
        except (Invalid, OSError) as error:
            problems.append(str(error))
    if problems:
        raise Invalid(listing(problems, "\n"))
    return [*found.values()]


def _annotation_files(folder: Path, split: str | None) -> list[Path]:
    every = (path.relative_to(folder) for path in sorted(folder.rglob("*.[xX][mM][lL]")))
    files = [path for path in every if not any(part.startswith((".", "__MACOSX")) for part in path.parts)]
    if not files:
        raise NotFound(f"There are no XML files in {folder}. Name the folder that holds both them and the images.")
    if split is None:
        return files
    listed = folder / "ImageSets" / "Main" / f"{split}.txt"
    if not listed.is_file():
        raise NotFound(f"There is no file {listed}. Check --split, or leave it out to take every image.")
    names = {line.strip() for line in listed.read_text("utf-8-sig", "replace").splitlines()} - {""}
    if (missing := names - {path.stem for path in files}) or not names:
        raise Invalid(f"{listed} must name an XML file on each line, without .xml. Not found: {listing([*missing])}.")
    return [path for path in files if path.stem in names]


def _nearest(annotation: voc.Annotation, below: Path, places: dict[str, list[str]]) -> str:
    """Of the images with a fitting name, that which shares most folders with the XML file."""
    plain = voc.Annotation(below.name, annotation.content)
    fitting = {place for name in plain.candidates() for place in places.get(name, ())}
    if not fitting:
        raise Invalid(f"{annotation.name} has no image. Put one with the same name in the folder, or remove the file.")
    depth = {place: len({*below.parents} & {*Path(place).parents}) for place in fitting}
    nearest = [place for place in sorted(fitting) if depth[place] == max(depth.values())]
    chosen = plain.image_among({PurePosixPath(place).name for place in nearest})
    if len(twins := [place for place in nearest if PurePosixPath(place).name == chosen]) > 1:
        raise Invalid(f"{annotation.name} fits {listing(twins)}. Move it beside its image.")
    return twins[0]
