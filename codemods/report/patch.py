"""The accepted repairs as a patch of the files' own bytes, which `git apply` takes."""

from __future__ import annotations

import difflib
import io
import os
import re
from collections.abc import Iterator
from itertools import accumulate

from ..files.document import Replacement
from ..files.paths import is_within
from .outcome import Outcome

_CONTEXT = 3
_NEEDS_QUOTES = re.compile(rb'[\x00-\x1f"\\]')


def changed_files(outcome: Outcome) -> dict[str, tuple[bytes, bytes]]:
    """Each file that the accepted repairs change, with its bytes before and after."""
    before, after = outcome.project, outcome.project.patched(outcome.report.edits)
    return {p: (before.source(p).data, after.source(p).data) for p in _changed_paths(outcome)}


def _changed_paths(outcome: Outcome) -> list[str]:
    paths = {edit.path for edit in outcome.report.edits}
    return sorted(paths & outcome.written if outcome.action == "fix" else paths)


def patch_folder(outcome: Outcome) -> str:
    """Where the patch applies. git takes no `..`, so this is `base` only if that holds it all."""
    base = os.path.realpath(outcome.base)
    paths = [os.path.realpath(edit.path) for edit in outcome.report.edits]
    if all(is_within(path, base) for path in paths):
        return base
    named = [os.path.realpath(root) for root in outcome.roots]
    folders = [path if os.path.isdir(path) else os.path.dirname(path) for path in named + paths]
    return os.path.commonpath(folders)


def patch_of(outcome: Outcome) -> bytes:
    # With no `diff --git` line, git reads the names from the current folder, as we write them,
    # and not from the top of the repository.
    folder = patch_folder(outcome)
    after = outcome.project.patched(outcome.report.edits)
    lines: list[bytes] = []
    for path in _changed_paths(outcome):
        # git does not patch through a symbolic link.
        name = os.path.relpath(os.path.realpath(path), folder)
        old, new = outcome.project.source(path), after.source(path)
        changes = new.replacements or [Replacement(0, len(old.data), new.data)]
        if hunks := list(_hunks(*_pieces(old.data, changes))):
            names = _header_name("a/" + name), _header_name("b/" + name)
            lines += [b"--- %b\n+++ %b\n" % names, *hunks]
    return b"".join(lines)


def _pieces(data: bytes, changes: list[Replacement]) -> tuple[list[bytes], list[bytes]]:
    """The file before and after, as lines. Each long stretch between changes is a single piece.

    A notebook's outputs are most of it, and comparing their lines would take quadratic time.
    """
    before: list[bytes] = []
    after: list[bytes] = []
    old, new, done = bytearray(), bytearray(), 0
    for start, end, replaced in [*changes, Replacement(len(data), len(data), b"")]:
        first, last = done, start
        for _ in range(_CONTEXT + 1):
            first = data.find(b"\n", first, start) + 1 or start
            last = max(data.rfind(b"\n", done, last), done)
        if first < last:
            stretch = data[first : last + 1]
            before += [*_lines(old + data[done:first]), stretch]
            after += [*_lines(new + data[done:first]), stretch]
            old, new, done = bytearray(), bytearray(), last + 1
        old += data[done:end]
        new += data[done:start] + replaced
        done = end
    return before + _lines(old), after + _lines(new)


def _lines(data: bytes | bytearray) -> list[bytes]:
    return io.BytesIO(data).readlines()  # to git only "\n" ends a line, unlike to `splitlines`


def _hunks(before: list[bytes], after: list[bytes]) -> Iterator[bytes]:
    old_starts, new_starts = (
        [0, *accumulate(piece.count(b"\n") or 1 for piece in side)] for side in (before, after)
    )
    for group in difflib.SequenceMatcher(None, before, after).get_grouped_opcodes(_CONTEXT):
        (_, i, _, j, _), (_, _, i_end, _, j_end) = group[0], group[-1]
        ranges = _range(old_starts[i], old_starts[i_end]), _range(new_starts[j], new_starts[j_end])
        yield b"@@ -%b +%b @@\n" % ranges
        for tag, i, i_end, j, j_end in group:
            yield from _marked(b" " if tag == "equal" else b"-", before[i:i_end])
            yield from _marked(b"+", [] if tag == "equal" else after[j:j_end])


def _range(start: int, end: int) -> bytes:
    return b"%d" % end if end == start + 1 else b"%d,%d" % (min(start + 1, end), end - start)


def _marked(mark: bytes, pieces: list[bytes]) -> Iterator[bytes]:
    for line in _lines(b"".join(pieces)):
        yield mark + line + (b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n")


def _header_name(name: str) -> bytes:
    raw = os.fsencode(name.replace(os.sep, "/"))
    if _NEEDS_QUOTES.search(raw):
        return b'"' + _NEEDS_QUOTES.sub(lambda match: b"\\%03o" % ord(match[0]), raw) + b'"'
    return raw + b"\t" if b" " in raw else raw
