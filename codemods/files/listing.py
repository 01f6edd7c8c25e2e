"""The scripts and notebooks in a folder that are not ignored: by git, or else by `.gitignore`."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..core.findings import Notice, Problem
from .errors import reason
from .paths import ancestors
from .patterns import Patterns

# Inside a hook, these name the repository that is being committed to.
_REDIRECTS = frozenset(["GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE"])
# The repository's own configuration must run nothing: no file monitor, and no transport, which
# a partial clone would start to fetch a `.gitignore` that it lacks.
_GIT = ("git", "-c", "core.fsmonitor=")
_VARIABLES = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "LC_ALL": "C"}
_SUBMODULE = b"160000"


class Listed(NamedTuple):
    path: str
    is_tracked: bool


class _GitFailure(Exception):
    pass


class Lister:
    def __init__(self, enters: Callable[[str], bool]) -> None:
        """`enters` tells the folders that are worth walking where git does not do the walking."""
        self._enters = enters
        self.problems: list[Problem] = []
        self.notices: list[Notice] = []

    def files(self, top: str) -> Iterator[Listed]:
        """What is in `top`, also if `top` itself is ignored."""
        root = next(filter(_is_repository, ancestors(os.path.realpath(top))), None)
        if root is None:
            return self._walk(top, [])
        try:
            listed = self._ask_git(top, root)
            if listed or not _is_ignored(top, root):
                return iter(listed)
        except _GitFailure as failure:
            message = f"only the ignore files decide what is read, since git failed: {failure}"
            self.notices.append(Notice(top, message))
        above = list(ancestors(top))
        above = above[1 : above.index(root) + 1] if root in above else []
        return self._walk(top, [one.sparing(top) for up in above for one in _ignores_in(up)])

    def _ask_git(self, top: str, root: str) -> list[Listed]:
        rows, warnings = _git(top, root, "ls-files", "-zt", "--stage", "-o", "--exclude-standard")
        for name in re.findall(r"could not open directory '(.*)'", warnings):
            self._entries(os.path.normpath(os.path.join(root, name)))
        listed: list[Listed] = []
        for row in dict.fromkeys(rows.split(b"\0")[:-1]):
            is_tracked = not row.startswith(b"?")
            name = os.fsdecode(row.partition(b"\t")[2] if is_tracked else row[2:])
            is_nested = row.startswith(_SUBMODULE, 2) if is_tracked else name.endswith("/")
            if is_nested or _is_source(name):
                path = os.path.normpath(os.path.join(top, name))
                if not is_nested:
                    listed.append(Listed(path, is_tracked))
                elif path != top and not os.path.islink(path) and self._enters(path):
                    listed += self.files(path) if _is_repository(path) else self._walk(path, [])
        return listed

    def _walk(self, folder: str, ignores: list[Patterns]) -> Iterator[Listed]:
        entries = self._entries(folder)
        if any(entry.name in (".git", ".gitignore") for entry in entries):
            ignores = [*_ignores_in(folder), *ignores]
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)  # so that no link can loop
            if not (is_folder or _is_source(entry.name)):
                continue
            verdicts = (patterns.match(entry.path, is_folder) for patterns in ignores)
            if next((v for v in verdicts if v is not None), False):  # the nearest file decides
                continue
            if not is_folder:
                yield Listed(entry.path, False)
            elif self._enters(entry.path):
                nested = _is_repository(entry.path)
                yield from self.files(entry.path) if nested else self._walk(entry.path, ignores)

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(folder) as entries:
                return list(entries)
        except FileNotFoundError:
            pass  # a submodule that was deleted
        except OSError as error:
            self.problems.append(Problem(folder, f"cannot list it: {reason(error)}"))
        return []


def _is_source(name: str) -> bool:
    # macOS leaves binary `._train.py` files in archives and on shared drives.
    return name.lower().endswith((".py", ".ipynb")) and not os.path.basename(name).startswith("._")


def _is_repository(folder: str) -> bool:
    marker = os.path.join(folder, ".git")  # a file, in a submodule or a linked worktree
    return os.path.isfile(marker) or os.path.exists(os.path.join(marker, "HEAD"))


def _is_ignored(folder: str, root: str) -> bool:
    name = os.path.relpath(os.path.realpath(folder), root)
    return name != os.curdir and bool(_git(root, root, "check-ignore", f"./{name}")[0])


def _git(folder: str, root: str, *arguments: str) -> tuple[bytes, str]:
    """Its output and its warnings."""
    import subprocess

    variables = {name: value for name, value in os.environ.items() if name not in _REDIRECTS}
    variables |= {**_VARIABLES, "GIT_CEILING_DIRECTORIES": os.path.dirname(root)}
    try:
        done = subprocess.run([*_GIT, "-C", folder, *arguments], capture_output=True, env=variables)
    except OSError as error:
        raise _GitFailure(f"it cannot be started ({reason(error)})") from None
    said = os.fsdecode(done.stderr)
    if done.returncode not in (0, 1) or (done.returncode and said):  # 1 is check-ignore's "no"
        raise _GitFailure(said.partition("\n")[0].removeprefix("fatal: "))
    return done.stdout, said


def _ignores_in(folder: str) -> Iterator[Patterns]:
    for name in (".gitignore", os.path.join(".git", "info", "exclude")):
        try:
            with open(os.path.join(folder, name), "rb") as file:
                lines = file.read().removeprefix(codecs.BOM_UTF8).splitlines()
        except OSError:
            continue
        yield Patterns(folder, map(os.fsdecode, lines))
