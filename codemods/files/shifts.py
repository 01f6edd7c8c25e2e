"""Following a position from one version of a text to the next."""

from __future__ import annotations

from collections.abc import Iterable

from ..core.faults import Span
from ..core.findings import Edit
from .project import Project


def shift(offset: int, edits: Iterable[Edit], *, is_end: bool = False) -> int:
    """Where `offset` lies after the edits of one file. Text inserted at its edge stays outside."""
    moved = 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        if edit.start > offset or (edit.start == offset and (is_end or edit.end > offset)):
            break
        if edit.end > offset:
            return edit.start + moved + (len(edit.text) if is_end else 0)
        moved += len(edit.text) - (edit.end - edit.start)
    return offset + moved


def inverse(edits: Iterable[Edit], before: Project) -> list[Edit]:
    """The edits that undo `edits`, in the positions of the patched text."""
    undo: list[Edit] = []
    moved: dict[str, int] = {}
    for edit in sorted(edits, key=lambda edit: edit[:3]):
        start = edit.start + moved.get(edit.path, 0)
        old = before.source(edit.path).text[edit.start : edit.end]
        undo.append(Edit(edit.path, start, start + len(edit.text), old))
        moved[edit.path] = moved.get(edit.path, 0) + len(edit.text) - len(old)
    return undo


def shift_span(span: Span, edits: Iterable[Edit], before: Project, after: Project) -> Span:
    own = [edit for edit in edits if edit.path == span.path]
    if not own:
        return span
    start, end = before.source(span.path).extent(span)
    start = shift(start, own)
    end = max(start, shift(end, own, is_end=True))
    source = after.source(span.path)
    return Span(span.path, *source.position(start), *source.position(end))
