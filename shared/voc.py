"""PASCAL VOC annotations, and which image each belongs to."""

from collections.abc import Container
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import ElementTree

from whichnext.shared import decoding, limits
from whichnext.shared.api.detection import ImageBoxes
from whichnext.shared.errors import Invalid, listing
from whichnext.shared.options import parse

MOST_BYTES = 16 * limits.MIB

_SUFFIXES = sorted({*decoding.SUFFIXES, *map(str.upper, decoding.SUFFIXES), ""})
_FLAGS = {"0": False, "1": True, "false": False, "true": True, "": False, "unspecified": False}


@dataclass(frozen=True)
class Annotation:
    name: str  # of the XML file; empty if it came without one
    content: ImageBoxes  # its id is the <filename>

    def candidates(self, prefix: str = "") -> list[str]:
        """The ids that its image may have."""
        return [prefix + name for name in (*self._namesakes(), self.content.id)]

    def image_among(self, ids: Container[str], prefix: str = "") -> str:
        """The image named like the XML file, or else its <filename>, which goes stale when files are renamed."""
        stated = prefix + self.content.id
        found = [name for name in self.candidates(prefix)[:-1] if name in ids] or [stated] * (stated in ids)
        if len(found) > 1:
            found = [name for name in found if PureWindowsPath(name).name == self.content.id] or found
        if len(found) > 1:
            raise Invalid(f"{self.name} fits {listing(found)}. Name one of them in its <filename>.")
        if not found:
            raise Invalid(
                f"{self.name or 'The XML'} is for {stated!r}, and there is no such image. "
                "Add the image first, named like its XML file; `id_prefix` gives the folder in its id."
            )
        return found[0]

    def _namesakes(self) -> list[str]:
        stem = self.name[:-4] if self.name.lower().endswith(".xml") else self.name
        return [stem + suffix for suffix in _SUFFIXES if stem]


def read(name: str, data: bytes) -> Annotation:
    """VOC counts pixels from 1 and includes the last, so `left` is xmin - 1 and `right` is xmax."""
    try:
        if len(data) > MOST_BYTES:
            raise Invalid(f"It is over the limit of {MOST_BYTES // limits.MIB} MiB. Send the XML, not the image.")
        if data.count(b"<") + data.count(b"=") > limits.XML_NODES:
            raise Invalid(f"It has more tags and attributes than the limit of {limits.XML_NODES:,}. Send only boxes.")
        return Annotation(name, parse(ImageBoxes, _content(_root(data))))
    except Invalid as error:
        raise Invalid(f"{name or 'The XML'}: {error}") from None


def _root(data: bytes) -> Element:
    try:
        root = ElementTree.fromstring(data)
    except (ParseError, ValueError, LookupError) as error:
        raise Invalid(f"It is not readable XML ({error}). Save it as PASCAL VOC, in UTF-8.") from None
    if root.tag.rpartition("}")[2] != "annotation":
        raise Invalid("Its root is not <annotation>. Export the boxes as PASCAL VOC.")
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    return root


def _content(root: Element) -> dict[str, Any]:
    # Some tools write a size of 0 when they cannot tell.
    size = {side: round(_number(root, f"size/{side}")) for side in ("width", "height") if _text(root, f"size/{side}")}
    boxes = []
    for number, item in enumerate(root.iter("object"), 1):
        try:
            boxes.append(_box(item))
        except Invalid as error:
            raise Invalid(f"Object {number}: {error}") from None
    name = PureWindowsPath(_text(root, "filename")).name
    return {"id": name, "boxes": boxes, **{side: value for side, value in size.items() if value}}


def _box(item: Element) -> dict[str, Any]:
    (left, right), (top, bottom) = (
        sorted(_number(item, f"bndbox/{axis}{end}") for end in ("min", "max")) for axis in "xy"
    )
    if (flag := _text(item, "difficult").lower()) not in _FLAGS:
        raise Invalid(f"<difficult> holds {flag!r}. Write 0 or 1.")
    if 0 < max(right, bottom) < 1:
        raise Invalid("Its corners are shares of the picture. Give them in pixels.")
    edges = {"left": left - 1, "top": top - 1, "right": right, "bottom": bottom}
    return {"label": _text(item, "name"), **edges, "difficult": _FLAGS[flag]}


def _text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()


def _number(element: Element, path: str) -> float:
    try:
        if abs(value := float(_text(element, path))) < 1e7:
            return value
    except ValueError:
        pass
    raise Invalid(f"<{path}> holds {_text(element, path)[:40]!r}. Write a number of pixels, such as 12 or 12.5.")
