"""The program's own names and code, for a sentence about it."""

from __future__ import annotations

from collections.abc import Iterable

from ..core.faults import Span
from ..files.project import Project

_LONGEST_QUOTE = 48


def listed(names: Iterable[str], otherwise: str = "") -> str:
    quoted = [f"`{name}`" for name in names][:3]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]])) or otherwise


def quote(project: Project, span: Span) -> str:
    source = project.source(span.path)
    start, end = source.extent(span)
    text = " ".join(source.text[start:end].split()).replace("( ", "(").replace(" )", ")")
    return text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 3] + "..."
