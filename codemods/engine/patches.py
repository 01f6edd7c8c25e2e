"""Putting sets of edits together."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..core.findings import Edit
from ..files.project import Project
from ..files.shifts import inverse, shift


def merged(edit_sets: Iterable[Sequence[Edit]]) -> list[Edit]:
    """All the edits, each once, in the order in which insertions at one place are to stand."""
    return list(dict.fromkeys(edit for edits in edit_sets for edit in edits))


def collide(first: Sequence[Edit], second: Sequence[Edit]) -> bool:
    return any(
        one != other and one.path == other.path and _overlap(one, other)
        for one in first
        for other in second
    )


def _overlap(one: Edit, other: Edit) -> bool:
    if one.start == one.end == other.start == other.end:
        # Whole lines can be inserted side by side; two additions to one expression cannot.
        return "\n" not in one.text or "\n" not in other.text
    return one.start < other.end and other.start < one.end


def composed(project: Project, first: Sequence[Edit], second: Sequence[Edit]) -> tuple[Edit, ...]:
    """Edits of `project` that do `first`, and then `second` to the result."""
    middle = project.patched(first)
    undo = inverse(first, project)
    result = []
    for path in sorted({edit.path for edit in (*first, *second)}):
        ours, theirs = ([edit for edit in edits if edit.path == path] for edits in (undo, second))
        text = middle.source(path).text
        for start, end in _stretches([*ours, *theirs]):
            inside = sorted(
                (e for e in theirs if start <= e.start and e.end <= end), key=lambda e: e[1:3]
            )
            new, done = "", start
            for edit in inside:
                new, done = new + text[done : edit.start] + edit.text, edit.end
            earlier = [edit for edit in ours if edit.end < start]
            within = [edit for edit in ours if start <= edit.start and edit.end <= end]
            origin = shift(start, earlier)
            length = end - start + sum(len(e.text) - (e.end - e.start) for e in within)
            result.append(Edit(path, origin, origin + length, new + text[done:end]))
    return tuple(e for e in result if e.text != project.source(e.path).text[e.start : e.end])


def _stretches(edits: list[Edit]) -> list[tuple[int, int]]:
    stretches: list[tuple[int, int]] = []
    for edit in sorted(edits):
        if stretches and edit.start <= stretches[-1][1]:
            stretches[-1] = (stretches[-1][0], max(edit.end, stretches[-1][1]))
        else:
            stretches.append((edit.start, edit.end))
    return stretches
