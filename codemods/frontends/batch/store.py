"""The output folder: each repository's patch, and the record that lets a batch resume."""

from __future__ import annotations

import contextlib
import json
import os
from dataclasses import asdict, dataclass, field
from typing import Any

from ...core.findings import SetupError
from ...report.html.page import Section
from .targets import Target

# Raise it whenever `Record` changes. A record of an older format is simply made again.
STATE_FORMAT = 1


@dataclass
class Record:
    """What became of one repository."""

    section: Section
    error: str | None = None  # why the repository as a whole failed
    commit: str | None = None  # the commit that was examined
    git_dir: str | None = None
    plan: dict[str, Any] = field(default_factory=dict)  # the choices that it was made under
    report: dict[str, Any] = field(default_factory=dict)  # as `--format json` prints it
    repairs: int = 0  # in the patch, and on the branch
    branch_commit: str | None = None
    resumed: bool = False


@dataclass(frozen=True)
class Store:
    folder: str

    def prepare(self) -> None:
        try:
            os.makedirs(os.path.join(self.folder, "state"), exist_ok=True)
        except OSError as error:
            raise SetupError(f"cannot make the folder {self.folder}: {error.strerror}") from None

    def patch_path(self, target: Target) -> str:
        return os.path.join(self.folder, f"{target.key}.patch")

    def clone_path(self, target: Target) -> str:
        return os.path.join(self.folder, "clones", f"{target.key}.git")

    def load(self, target: Target) -> Record | None:
        """The stored record, or None where there is none that can be used."""
        path = self._record_path(target)
        try:
            with open(path, "rb") as file:
                stored = json.load(file)
            if stored["format"] > STATE_FORMAT:
                raise SetupError(f"{path} is from a newer gradmend; choose another --output")
            return Record(**stored["record"]) if stored["format"] == STATE_FORMAT else None
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    def save(self, target: Target, record: Record) -> None:
        stored = {"format": STATE_FORMAT, "record": asdict(record)}
        _replace(self._record_path(target), json.dumps(stored).encode())

    def forget(self, target: Target) -> None:
        """Drops an earlier run's results, the record first: it vouches for the patch."""
        for path in (self._record_path(target), self.patch_path(target)):
            with contextlib.suppress(FileNotFoundError):
                os.remove(path)

    def save_patch(self, target: Target, patch: bytes) -> None:
        _replace(self.patch_path(target), patch)

    def save_summary(self, text: str) -> None:
        _replace(os.path.join(self.folder, "summary.json"), text.encode())

    def _record_path(self, target: Target) -> str:
        return os.path.join(self.folder, "state", f"{target.key}.json")


def _replace(path: str, data: bytes) -> None:
    """An interrupt leaves the whole file or none of it."""
    partial = f"{path}.{os.getpid()}.partial"
    try:
        with open(partial, "wb") as file:
            file.write(data)
        os.replace(partial, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(partial)
