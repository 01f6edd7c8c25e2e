"""The program's own names and code, for a sentence about it."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from ..core.faults import UNREGISTERED, Span
from ..files.project import Project
from ..rewrites.parsed_file import parsed

_LONGEST_QUOTE = 48
_MOST_NAMES = 3
_UNNAMED = "a layer"


def listed(names: Iterable[str], otherwise: str = "") -> str:
    """Each as code, unless it only stands for something that has no name."""
    quoted = [name if name == _UNNAMED else f"`{name}`" for name in names if name != UNREGISTERED]
    if len(quoted) > _MOST_NAMES:
        quoted[_MOST_NAMES:] = ["more"]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]])) or otherwise


def quote(project: Project, span: Span) -> str:
    """The code on one line. A long call loses its arguments."""
    start, end = project.source(span.path).extent(span)
    file = parsed(project.source(span.path))
    text, node = _on_one_line(file.text[start:end]), file.at(span)
    if node and (len(text) > _LONGEST_QUOTE or "#" in text):
        calls = (call for call in ast.walk(node) if isinstance(call, ast.Call))
        brackets = [
            (file.extent(c.func)[1], file.extent(c)[1]) for c in calls if c.args or c.keywords
        ]
        text = ""
        for opening, closing in sorted(brackets):
            if opening >= start:
                text, start = (
                    text + file.text[start : file.text.index("(", opening)] + "(...)",
                    closing,
                )
        text = _on_one_line(text + file.text[start:end])
    if len(text) <= _LONGEST_QUOTE:
        return text
    whole = max(text.rfind(end, 0, _LONGEST_QUOTE - 3) for end in ") ") + 1
    return text[: whole or _LONGEST_QUOTE - 3] + "..."


def _on_one_line(code: str) -> str:
    return " ".join(code.split()).replace("( ", "(").replace(" )", ")")
