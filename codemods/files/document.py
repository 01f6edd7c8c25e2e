"""What a script and a notebook have in common: stored bytes that stand for Python text."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ..core.findings import Edit

# Where editors, and notebooks that were exported, start a cell in a script.
CELL_MARK = r"#(?<![^\s]#) ?(?:%%|In ?\[[\d ]*\]|<codecell>)"


class Location(NamedTuple):
    """A place as people count it, all from 1. In a notebook, `line` is within the cell."""

    cell: int | None
    line: int
    column: int


class Replacement(NamedTuple):
    """New bytes for a range of the stored ones."""

    start: int
    end: int
    data: bytes


def splice(text: str, edits: Iterable[Edit]) -> str:
    pieces, done = [], 0
    for edit in edits:
        pieces += [text[done : edit.start], edit.text]
        done = edit.end
    return "".join(pieces) + text[done:]


def narrowed(edit: Edit, text: str) -> Edit:
    """The edit without the text that it puts back unchanged, whose bytes can then stay."""
    path, start, end, new = edit
    old = text[start:end]
    most = min(len(old), len(new))
    head = next((i for i in range(most) if old[i] != new[i]), most)
    tail = next((i for i in range(most - head) if old[-1 - i] != new[-1 - i]), most - head)
    return Edit(path, start + head, end - tail, new[head : len(new) - tail])


def with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def split_lines(text: str) -> list[str]:
    """Unlike `str.splitlines`, this breaks only where Python does: not at a form feed."""
    return text.removesuffix("\n").split("\n") if text else []


def line_and_column(text: str, offset: int, start: int = 0) -> tuple[int, int]:
    """Counted from 1, in the part of `text` that begins at `start`."""
    line_start = max(start, text.rfind("\n", start, offset) + 1)
    return text.count("\n", start, offset) + 1, offset - line_start + 1
