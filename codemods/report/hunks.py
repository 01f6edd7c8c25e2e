"""Edits as changed lines for people to read: by file, and in a notebook by cell."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..core.findings import Edit
from .outcome import Outcome


class Line(NamedTuple):
    number: int
    text: str


class Block(NamedTuple):
    """Lines that stay, or old lines and what takes their place."""

    changed: bool
    old: list[Line]
    new: list[Line]


class Hunk(NamedTuple):
    path: str  # as shown
    cell: int | None
    blocks: list[Block]


def hunks(outcome: Outcome, edits: Sequence[Edit], context: int) -> Iterator[Hunk]:
    for path in sorted({edit.path for edit in edits}):
        own = sorted(edit for edit in edits if edit.path == path)
        before = outcome.project.source(path)
        after = before.patched(edit for edit in edits if edit.path == path)
        cells = (before.locate(offset).cell for edit in own for offset in (edit.start, edit.end))
        for cell in dict.fromkeys(cells):
            for blocks in _compare(before.lines(cell), after.lines(cell), context):
                yield Hunk(outcome.shown(path), cell, blocks)


def _compare(old: Sequence[str], new: Sequence[str], context: int) -> Iterator[list[Block]]:
    for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(context):
        yield [
            Block(tag != "equal", _numbered(old, i, i_end), _numbered(new, j, j_end))
            for tag, i, i_end, j, j_end in group
        ]


def _numbered(lines: Sequence[str], start: int, end: int) -> list[Line]:
    return [Line(index + 1, lines[index]) for index in range(start, end)]
