"""The scripts and notebooks under the paths that the user named."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from ..core.findings import Problem, SetupError
from .errors import reason
from .paths import ancestors
from .patterns import Patterns

SKIPPED_FOLDERS = frozenset(
    [
        *(".git", ".hg", ".svn", ".bzr"),
        *(".venv", "venv", ".tox", ".nox", ".eggs", ".direnv", ".pixi"),
        *("site-packages", "dist-packages", "__pypackages__", "node_modules"),
        *("build", "_build", "dist", "__pycache__", "__MACOSX", ".ipynb_checkpoints"),
        *(".mypy_cache", ".pytest_cache", ".ruff_cache"),
    ]
)
_ENVIRONMENT_MARKERS = frozenset(["pyvenv.cfg", "conda-meta"])


class Excluding(Protocol):
    def excludes(self, path: str, is_folder: bool = False) -> bool: ...


def discover(
    paths: Sequence[str],
    excludes: Sequence[str] = (),
    settings_for: Callable[[str], Excluding] | None = None,
) -> tuple[list[str], list[Problem]]:
    """Absolute paths, each file once. What is named is always taken; excludes apply below it.

    `excludes` are patterns as in `.gitignore`, relative to the current or the named folder.
    """
    walk = _Walk(excludes, settings_for)
    for path in map(os.path.abspath, paths):
        try:
            os.stat(path)
        except OSError as error:
            walk.problems.append(Problem(path, f"cannot read it: {reason(error)}"))
            continue
        if os.path.isdir(path):
            walk.add_tree(path)
        else:
            walk.add_file(path, os.path.realpath(path))
    return list(walk.files.values()), walk.problems


class _Walk:
    def __init__(
        self, excludes: Sequence[str], settings_for: Callable[[str], Excluding] | None
    ) -> None:
        self.files: dict[str, str] = {}  # by real path
        self.problems: list[Problem] = []
        self._excludes = excludes
        self._settings_for = settings_for

    def add_file(self, path: str, real: str) -> None:
        if real not in self.files or os.path.islink(self.files[real]):
            self.files[real] = path

    def add_tree(self, top: str) -> None:
        excluded = self._command_line_patterns(top)
        pending = [(top, os.path.realpath(top), _ignores_above(top))]
        while pending:
            folder, real_folder, ignores = pending.pop()
            entries = self._entries(folder)
            names = {entry.name for entry in entries}
            if folder != top and names & _ENVIRONMENT_MARKERS:
                continue
            if ".git" in names or ".gitignore" in names:
                ignores = [*_ignores_in(folder), *([] if ".git" in names else ignores)]
            folders = []
            for entry, is_folder in _candidates(entries):
                if (
                    _is_ignored(entry.path, is_folder, ignores)
                    or any(patterns.match_entry(entry.path, is_folder) for patterns in excluded)
                    or self._settings_exclude(entry.path, is_folder)
                ):
                    continue
                real = os.path.join(real_folder, entry.name)
                if is_folder:
                    folders.append((entry.path, real, ignores))
                else:
                    self.add_file(
                        entry.path, os.path.realpath(real) if entry.is_symlink() else real
                    )
            pending += reversed(folders)

    def _command_line_patterns(self, top: str) -> list[Patterns]:
        if not self._excludes:
            return []
        found = []
        for base in dict.fromkeys([os.getcwd(), top]):
            patterns = Patterns(base, [_as_pattern(text, base) for text in self._excludes])
            if patterns.invalid:
                raise SetupError(f"--exclude {patterns.invalid[0]!r} is not a valid pattern")
            found.append(patterns)
        return found

    def _settings_exclude(self, path: str, is_folder: bool) -> bool:
        return bool(self._settings_for and self._settings_for(path).excludes(path, is_folder))

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(folder) as entries:
                return sorted(entries, key=lambda entry: entry.name)
        except OSError as error:
            self.problems.append(Problem(folder, f"cannot list it: {reason(error)}"))
            return []


def _candidates(entries: list[os.DirEntry[str]]) -> Iterator[tuple[os.DirEntry[str], bool]]:
    """Each with whether it is a folder. A link to a folder is not followed, so none can loop."""
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            if entry.name not in SKIPPED_FOLDERS:
                yield entry, True
        # macOS leaves binary `._train.py` files in archives and on shared drives.
        elif entry.name.lower().endswith((".py", ".ipynb")) and not entry.name.startswith("._"):
            is_file = os.path.isfile(entry.path) if entry.is_symlink() else entry.is_file()
            if is_file:
                yield entry, False


def _as_pattern(text: str, base: str) -> str:
    """People also give paths, as their shell completes them: `./old` or an absolute one."""
    inside = os.path.join(base, "")
    if text.startswith(inside):
        text = "/" + text[len(inside) :]
    text = text.replace(os.sep, "/")
    return text[1:] if text.startswith("./") else text


def _is_ignored(path: str, is_folder: bool, ignores: list[Patterns]) -> bool:
    for ignore in ignores:  # the nearest comes first, and decides
        if (verdict := ignore.match_entry(path, is_folder)) is not None:
            return verdict
    return False


def _ignores_above(top: str) -> list[Patterns]:
    """Those of the git repository that holds `top`, if one does."""
    folders = list(ancestors(top))
    for index, folder in enumerate(folders):
        if os.path.exists(os.path.join(folder, ".git")):
            return [ignore for above in folders[1 : index + 1] for ignore in _ignores_in(above)]
    return []


def _ignores_in(folder: str) -> Iterator[Patterns]:
    for name in (".gitignore", os.path.join(".git", "info", "exclude")):
        try:
            with open(os.path.join(folder, name), "rb") as file:
                lines = file.read().decode("utf-8-sig", "surrogateescape").splitlines()
        except OSError:
            continue
        if lines := [line for line in lines if line.strip() and not line.startswith("#")]:
            yield Patterns(folder, lines)
