"""CVAT for images 1.1: a zip with annotations.xml, in which a label is a tag."""

import zipfile
from collections.abc import Iterator
from typing import IO
from xml.etree.ElementTree import Element, ParseError
from xml.sax.saxutils import escape, quoteattr

from defusedxml import DefusedXmlException, ElementTree

from whichnext.services.coordinator.exchange import archives, rationing
from whichnext.services.coordinator.exchange.rows import HUMAN, Snapshot
from whichnext.services.coordinator.exchange.sheet import Sheet, is_human
from whichnext.services.coordinator.labelling.labels import Readings
from whichnext.shared import spreadsheet, zips
from whichnext.shared.errors import Invalid

ANNOTATIONS = "annotations.xml"

# The only characters that an id or a name may hold and XML may not.
_NOT_XML = {0xFFFE: "%EF%BF%BE", 0xFFFF: "%EF%BF%BF"}


def write(snapshot: Snapshot) -> Iterator[bytes]:
    return archives.zipped([(ANNOTATIONS, (text.translate(_NOT_XML) for text in _xml(snapshot)))])


def _xml(snapshot: Snapshot) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n  <version>1.1</version>\n  <meta>\n    <task>\n'
    yield f"      <name>{escape(snapshot.project)}</name>\n      <mode>annotation</mode>\n      <labels>\n"
    for name in snapshot.classes:
        yield f"        <label><name>{escape(name)}</name><type>tag</type><attributes></attributes></label>\n"
    yield "      </labels>\n    </task>\n  </meta>\n"
    for frame, row in enumerate(snapshot.rows()):
        width, height = row.picture.size()
        notes = "".join(
            f" {name}={quoteattr(value if isinstance(value, str) else spreadsheet.tags_cell(value))}"
            for name, value in row.notes().items()
        )
        source = "manual" if row.source == HUMAN else "auto"
        tags = "".join(f'    <tag label={quoteattr(name)} source="{source}"></tag>\n' for name in row.labels)
        yield f'  <image id="{frame}" name={quoteattr(row.id)} width="{width}" height="{height}"{notes}>\n'
        yield f"{tags}  </image>\n"
    yield "</annotations>\n"


def read(file: IO[bytes], sheet: Sheet) -> None:
    """CVAT lists every frame, so one without tags is passed over unless we wrote it."""
    xml = archives.find(zips.opened(file), ANNOTATIONS) if zipfile.is_zipfile(file) else file
    if xml is None:
        raise Invalid(f"The zip has no {ANNOTATIONS}. Export it as 'CVAT for images 1.1'.")
    xml.seek(0)
    shapes = False
    for element in _children(xml):
        if element.tag == "meta":
            declared = (label for label in element.iter("label") if label.findtext("type", "any") in ("tag", "any"))
            sheet.classes = [_readings(name) for label in declared if (name := label.findtext("name"))]
        elif element.tag == "image":
            _add(sheet, element)
        shapes |= element.tag == "track" or (element.tag == "image" and len(element) > 0)
    if shapes and not (sheet.choices or sheet.problems or sheet.not_human):
        raise Invalid("The file holds shapes or tracks, but no tags. Export tags, as 'CVAT for images 1.1'.")


def _children(xml: IO[bytes]) -> Iterator[Element]:
    """Of the root, each forgotten once it is read."""
    rationed = rationing.Rationed(xml, "element of the XML")
    try:
        events = ElementTree.iterparse(rationed, ("start", "end"))
        root, depth = next(events)[1], 0
        if root.tag != "annotations":
            raise Invalid(f"The XML starts with <{root.tag}>, not <annotations>. Export it as 'CVAT for images 1.1'.")
        for event, element in events:
            depth += 1 if event == "start" else -1
            if depth == 0:
                yield element
                root.clear()
                rationed.renew()
    except (ParseError, DefusedXmlException, LookupError, ValueError) as error:
        raise Invalid(f"The file is not whole, plain XML ({error}). Export it again.") from None


def _add(sheet: Sheet, image: Element) -> None:
    tags, place = image.findall("tag"), f"frame {image.get('id', '?')}"
    if not (tags or image.get("source")):
        return
    if not (image.get("name") and all(tag.get("label") for tag in tags)):
        sheet.fail(place, "an image needs a `name`, and each tag a `label`. Export it again.")
        return
    people = dict.fromkeys(tag.attrib["label"] for tag in tags if is_human(tag.get("source")))
    # What a model said beside a person's tags is neither theirs nor known to be wrong.
    unsure = [*spreadsheet.cell_tags(image.get("unknown", "")), *(tag.attrib["label"] for tag in tags)]
    sheet.add(
        place,
        _readings(image.attrib["name"]),
        map(_readings, people),
        source="auto" if tags and not people else image.get("source"),
        annotator=_readings(image.get("annotator", ""))[-1],
        unknown=[_readings(name) for name in unsure if name not in people],
    )


def _readings(text: str) -> Readings:
    plain = text
    for code, written in _NOT_XML.items():
        plain = plain.replace(written, chr(code))
    return text, plain
