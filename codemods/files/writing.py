"""Writing repairs so that nothing is lost: each file is wholly old or wholly new."""

from __future__ import annotations

import contextlib
import os
import secrets
import shutil
import stat
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from hashlib import sha256
from typing import NamedTuple

from ..core.findings import Edit, Problem
from .errors import SourceError, reason
from .journal import Replacement, journal_folder, journalled
from .paths import ancestors, is_within
from .project import Project


class _Change(NamedTuple):
    path: str
    target: str  # `path` with links resolved: a link stays a link
    old: bytes
    new: bytes


def write_all(project: Project, edits: Iterable[Edit], roots: Sequence[str]) -> list[Problem]:
    """Writes all of the edits' files, or none, and then says why for each of them.

    `project` has the text before the edits; `roots` are the paths that the user named.
    """
    edits = list(edits)
    paths = list(dict.fromkeys(edit.path for edit in edits))
    try:
        patched = project.patched(edits)
        changes: dict[str, _Change] = {}
        for path in paths:
            old, new = project.original(path).data, patched.source(path).data
            change = _Change(path, os.path.realpath(path), old, new)
            _check_link(change, [os.path.abspath(root) for root in roots])
            if changes.setdefault(change.target, change).new != new:
                raise _refusal(path, "it is also repaired, differently, under another name")
        _replace_all([change for change in changes.values() if _is_needed(change)])
    except SourceError as error:
        failed = error.problem.path
        message = f"not written: its repair also needs {os.path.basename(failed)}"
        return [error.problem, *(Problem(path, message) for path in paths if path != failed)]
    except OSError as error:  # not even undoing it worked
        message = f"its repair is half written ({reason(error)}); the next command settles that"
        return [Problem(path, message) for path in paths]
    return []


def _refusal(path: str, cause: str) -> SourceError:
    return SourceError(Problem(path, f"not written: {cause}"))


@contextlib.contextmanager
def _blaming(path: str, cause: str = "") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _refusal(path, cause + reason(error)) from None


def _check_link(change: _Change, roots: list[str]) -> None:
    # A repair may edit a module beside the named paths. Its links must then stay within the
    # nearest folder that holds both.
    shared = next(
        (up for up in ancestors(change.path) if any(is_within(root, up) for root in roots)),
        os.path.dirname(change.path),
    )
    if not any(is_within(change.target, os.path.realpath(root)) for root in [shared, *roots]):
        cause = f"a symbolic link leads out of the given folder, to {change.target}"
        raise _refusal(change.path, cause)


def _is_needed(change: _Change) -> bool:
    """False where the file already has its new content. Raises where it must be left alone."""
    with _blaming(change.path):
        mode = os.stat(change.target).st_mode
        if not stat.S_ISREG(mode):
            raise _refusal(change.path, "it is not a regular file")
        with open(change.target, "rb") as file:
            current = file.read()
    if current == change.new:
        return False
    if current != change.old:
        raise _refusal(change.path, "it changed on disk since it was read; run gradmend again")
    # A rename would replace it regardless, and root may write anything.
    if not mode & 0o222 or not os.access(change.target, os.W_OK):
        raise _refusal(change.path, "it is read-only")
    return True


def _replace_all(changes: list[_Change]) -> None:
    """All that can fill the disk happens first; then only renames are left."""
    token = secrets.token_hex(8)
    steps = {
        one: Replacement.of(
            token, index, one.target, *(sha256(x).hexdigest() for x in (one.old, one.new))
        )
        for index, one in enumerate(changes)
    }
    with contextlib.ExitStack() as cleanup:
        spans_files = len(changes) > 1
        if spans_files:
            with _blaming(changes[0].path, f"no journal can be kept in {journal_folder()}: "):
                cleanup.enter_context(journalled(token, list(steps.values())))
        for change, step in steps.items():
            if not spans_files:
                cleanup.callback(_discard, step.draft)
            _draft(change, change.new, step.draft)
        for change, step in steps.items() if spans_files else ():
            _draft(change, change.old, step.backup)
        for change in changes:
            _is_needed(change)  # once more, since syncing a draft can take a while
        for change, step in steps.items():
            with _blaming(change.path):
                os.replace(step.draft, change.target)


def _draft(change: _Change, data: bytes, draft: str) -> None:
    """Makes a file with the target's owner, mode and attributes, safely on the disk."""
    with _blaming(change.path):
        with open(draft, "xb", opener=partial(os.open, mode=0o600)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        wanted, made = os.stat(change.target), os.stat(draft)
        if (wanted.st_uid, wanted.st_gid) != (made.st_uid, made.st_gid):
            try:
                os.chown(draft, wanted.st_uid, wanted.st_gid)
            except PermissionError:
                cause = "its owner could not be kept; apply the patch from `gradmend diff` instead"
                raise _refusal(change.path, cause) from None
        shutil.copystat(change.target, draft)
        os.utime(draft)  # with the old time, Python could go on using the old bytecode


def _discard(draft: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(draft)
