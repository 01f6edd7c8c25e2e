"""The record of a repair that spans files, by which a later command settles it after a kill.

It lies in the user's state folder, and holds its own inode number, so that a copy, such as a
repository could bring, is never obeyed. Format 1 is a JSON object: `version`, `inode`, and
`files`, each a path with the SHA-256 of its old and its new content.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..core.findings import Notice
from .errors import reason
from .paths import is_within

_VERSION = 1


class Replacement(NamedTuple):
    """One file of a repair. Its draft and its backup lie beside it, so that a rename is enough."""

    target: str
    old: str  # digests
    new: str
    draft: str
    backup: str

    @classmethod
    def of(cls, token: str, index: int, target: str, old: str, new: str) -> Replacement:
        stem = os.path.join(os.path.dirname(target), f".gradmend-{token}-{index}")
        return cls(target, old, new, f"{stem}-new.tmp", f"{stem}-old.tmp")


def journal_folder() -> str:
    state = os.environ.get("XDG_STATE_HOME", "")
    home = state if os.path.isabs(state) else os.path.expanduser("~/.local/state")
    return os.path.join(home, "gradmend", "journal")


@contextlib.contextmanager
def journalled(token: str, steps: Sequence[Replacement]) -> Iterator[None]:
    """Records the steps while the block renames their drafts, and undoes them if it fails."""
    import json

    os.makedirs(journal_folder(), mode=0o700, exist_ok=True)
    path = os.path.join(journal_folder(), token)
    with _lock(wait=True):
        try:
            with open(path, "x") as file:
                inode, files = os.fstat(file.fileno()).st_ino, [step[:3] for step in steps]
                json.dump({"version": _VERSION, "inode": inode, "files": files}, file)
                file.flush()
                os.fsync(file.fileno())
            yield
        except BaseException:
            _settle(steps)  # if this fails too, the journal stays for the next command
            _forget(path, steps)
            raise
        _forget(path, steps)


def recover(roots: Sequence[str]) -> list[Notice]:
    """Settles the repairs that a killed command left around these paths, and says how."""
    notices: list[Notice] = []
    # The lock is held only while a live command writes, and its journal is its own business.
    with contextlib.suppress(OSError):
        if os.listdir(journal_folder()):
            with _lock(wait=False):
                for token in os.listdir(journal_folder()):
                    notices += _recover(token, list(map(os.path.realpath, roots)))
    return notices


def _recover(token: str, roots: list[str]) -> Iterator[Notice]:
    import json

    path = os.path.join(journal_folder(), token)
    try:
        with open(path, "rb") as file:
            record, inode = json.load(file), os.fstat(file.fileno()).st_ino
        if (record["version"], record["inode"]) != (_VERSION, inode):
            raise ValueError
        steps = [Replacement.of(token, index, *row) for index, row in enumerate(record["files"])]
        shared = os.path.commonpath([step.target for step in steps])
    except (OSError, ValueError, LookupError, TypeError):
        if os.path.getsize(path):
            yield Notice(path, "not obeyed: this journal is a copy, or of another version")
        else:
            os.unlink(path)  # the kill came before it was written, and so before any draft
        return
    if any(is_within(root, shared) or is_within(shared, root) for root in roots):
        try:
            outcome = _settle(steps)
            _forget(path, steps)
        except OSError as error:
            outcome = f"is still half written: {reason(error)}"
        for step in steps if outcome else ():
            yield Notice(step.target, f"a repair of several files was interrupted, and {outcome}")


def _settle(steps: Sequence[Replacement]) -> str:
    """Makes the files all old or all new, and says which. One that was edited is left alone."""
    written, pending, edited = [], [], []
    for step in steps:
        now = _digest(step.target)
        if now not in (step.old, step.new):
            edited.append(step)
        # Backups are made after all drafts, so a backup without its draft shows a rename.
        was_renamed = os.path.exists(step.backup) and not os.path.exists(step.draft)
        if now == step.new or (step in edited and was_renamed):
            written.append(step)
        elif now == step.old or os.path.exists(step.draft):
            pending.append(step)
    if not (written and pending):
        return ""
    if all(step not in edited and _digest(step.backup) == step.old for step in written):
        for step in written:
            os.replace(step.backup, step.target)
        return "is now undone"
    if all(step not in edited and _digest(step.draft) == step.new for step in pending):
        for step in pending:
            os.replace(step.draft, step.target)
        return "is now finished"
    names = " and ".join(os.path.basename(step.target) for step in written)
    return f"reached only {names}; the files have changed since, so look them over"


def _forget(path: str, steps: Sequence[Replacement]) -> None:
    for leftover in [*(step.backup for step in steps), *(step.draft for step in steps), path]:
        with contextlib.suppress(OSError):
            os.unlink(leftover)


def _digest(path: str) -> str | None:
    import hashlib

    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _lock(wait: bool) -> contextlib.AbstractContextManager[object]:
    from filelock import FileLock

    return FileLock(journal_folder() + ".lock", timeout=-1 if wait else 0)
