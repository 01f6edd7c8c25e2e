"""Building markup as a tree, so that source text and paths can only ever be text."""

from __future__ import annotations

from xml.etree.ElementTree import Element, tostring

from ..wording import printable


def tag(name: str, classes: str = "", *children: Element | str | None, **values: object) -> Element:
    """An element. In the name of an attribute, `_` stands for `-`."""
    element = Element(name, {k.replace("_", "-"): printable(str(v)) for k, v in values.items()})
    if classes:
        element.set("class", classes)
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif child and len(element):
            element[-1].tail = (element[-1].tail or "") + printable(child)
        elif child:
            element.text = (element.text or "") + printable(child)
    return element


def verbatim(name: str, own_code: str) -> Element:
    element = Element(name)
    element.text = own_code
    return element


def prose(text: str) -> list[Element | str]:
    """A message, with what it puts between backticks set as code."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        return [text]
    return [tag("code", "", part) if index % 2 else part for index, part in enumerate(parts)]


def serialised(element: Element) -> str:
    return tostring(element, encoding="unicode", method="html")
