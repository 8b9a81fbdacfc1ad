"""Label Studio's labelling form: the XML that says what is shown and what can be chosen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element, SubElement, TreeBuilder, indent, tostring

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser, ParseError

from whichnext.shared import label_studio
from whichnext.shared.errors import Invalid

LENGTH = 1_000_000


@dataclass(frozen=True)
class Form:
    control: str
    image: str
    data_key: str
    multiple: bool
    choices: dict[str, str]  # from what a result holds, which is the alias if there is one, to what people read

    def result(self, names: Sequence[str]) -> list[dict[str, Any]]:
        stored = {name: key for key, name in self.choices.items()}
        keys = [stored[name] for name in names if name in stored]
        return label_studio.result(keys if self.multiple else keys[:1], self.control, self.image)

    def chosen(self, result: Sequence[dict[str, Any]]) -> list[str]:
        return [self.choices.get(key, key) for key in label_studio.choices(result, self.control)]


def is_blank(xml: str | None) -> bool:
    return not xml or len(_parsed(xml)) == 0


def new(names: Sequence[str], *, multiple: bool) -> str:
    view = Element("View")
    SubElement(view, "Image", name=label_studio.IMAGE, value=f"${label_studio.IMAGE}", zoomControl="true")
    kind = "multiple" if multiple else "single"
    control = SubElement(view, "Choices", name=label_studio.CONTROL, toName=label_studio.IMAGE, choice=kind)
    control.set("showInline", "true")
    _add(control, names)
    indent(view)
    return tostring(view, encoding="unicode")


def read(xml: str) -> Form:
    control, image = _control(_parsed(xml))
    return Form(
        control.get("name", ""),
        image.get("name", ""),
        image.get("value", "").removeprefix("$"),
        control.get("choice") == "multiple",
        {choice.get("alias") or choice.get("value", ""): choice.get("value", "") for choice in control.iter("Choice")},
    )


def extended(xml: str, names: Sequence[str]) -> str:
    view = _parsed(xml)
    _add(control := _control(view)[0], names)
    indent(control, level=1)
    return tostring(view, encoding="unicode")


def _add(control: Element, names: Sequence[str]) -> None:
    for name in names:
        # Label Studio would fill in `$word` from the task's data. The full-width sign reads back as the same name.
        SubElement(control, "Choice", value=name.replace("$", "\uff04"))


def _parsed(xml: str) -> Element:
    parser = DefusedXMLParser(target=TreeBuilder(insert_comments=True))
    try:
        parser.feed(xml)
        view: Element = parser.close()
    except (ParseError, DefusedXmlException) as error:
        raise Invalid(f"The labelling form is not plain XML ({error}). Correct it in Label Studio.") from None
    return view


def _control(view: Element) -> tuple[Element, Element]:
    """The choices about a whole image. Among several, the one named `label`."""
    images = {image.get("name"): image for image in view.iter("Image") if image.get("value")}
    found = [c for c in view.iter("Choices") if c.get("toName") in images and c.get("perRegion") != "true"]
    found = [control for control in found if control.get("name") == label_studio.CONTROL] or found
    if len(found) != 1:
        raise Invalid(
            f"The labelling form has {len(found)} <Choices> for a whole <Image>. "
            f"It needs exactly one, or among several one with name={label_studio.CONTROL!r}."
        )
    return found[0], images[found[0].get("toName")]
