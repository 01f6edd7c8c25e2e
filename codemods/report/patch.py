"""The accepted repairs as a patch of the files' own bytes, which `git apply` takes."""

from __future__ import annotations

import difflib
import io
import os
import re
from collections.abc import Iterator

from ..files.paths import is_within
from .outcome import Outcome

_NEEDS_QUOTES = re.compile(rb'[\x00-\x1f"\\]')


def changed_files(outcome: Outcome) -> dict[str, tuple[bytes, bytes]]:
    """Each file that the accepted repairs change, with its bytes before and after."""
    edits = outcome.report.edits
    after = outcome.project.patched(edits)
    paths = {edit.path for edit in edits}
    if outcome.action == "fix":
        paths &= outcome.written
    return {p: (outcome.project.source(p).data, after.source(p).data) for p in sorted(paths)}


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
    return b"".join(
        line
        for path, (old, new) in changed_files(outcome).items()
        # git does not patch through a symbolic link.
        for line in _file_patch(os.path.relpath(os.path.realpath(path), folder), old, new)
    )


def _file_patch(name: str, old: bytes, new: bytes) -> Iterator[bytes]:
    # To git only "\n" ends a line, which `splitlines` does not honour.
    before, after = io.BytesIO(old).readlines(), io.BytesIO(new).readlines()
    names = _header_name("a/" + name), _header_name("b/" + name)
    for line in difflib.diff_bytes(difflib.unified_diff, before, after, *names):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _header_name(name: str) -> bytes:
    raw = os.fsencode(name.replace(os.sep, "/"))
    if _NEEDS_QUOTES.search(raw):
        return b'"' + _NEEDS_QUOTES.sub(lambda match: b"\\%03o" % ord(match[0]), raw) + b'"'
    return raw + b"\t" if b" " in raw else raw
