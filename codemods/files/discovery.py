"""The scripts and notebooks under the paths that the user named."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from ..core.findings import Notice, Problem, SetupError
from .errors import reason
from .listing import Listed, Lister
from .patterns import Patterns

# Other people's code and stale copies, which only an accident commits.
_COPIES = frozenset(
    "site-packages dist-packages __pypackages__ node_modules .ipynb_checkpoints __MACOSX".split()
)
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")
_TOOL_FOLDERS = frozenset(
    ".git .hg .svn .bzr .venv .tox .nox .eggs .direnv .pixi __pycache__ .mypy_cache "
    ".pytest_cache .ruff_cache".split()
)
# Most often a tool's output, but people also give these names to their own packages.
_OUTPUT_FOLDERS = frozenset(["build", "_build", "dist", "venv"])


@dataclass(frozen=True)
class Excludes:
    patterns: Sequence[str] = ()  # as in `.gitignore`, from the current or the named folder
    from_settings: Callable[[str], Patterns | None] = lambda path: None
    forced: bool = False  # whether they also apply to the paths that are named

    def rule_out(self, path: str) -> bool:
        """Whether a path that is named is skipped all the same."""
        if not self.forced:
            return False
        every = [*self.given(os.getcwd()), self.from_settings(path)]
        return any(one and one.match(path, os.path.isdir(path)) for one in every)

    def given(self, *bases: str) -> Iterator[Patterns]:
        for base in dict.fromkeys(bases) if self.patterns else ():
            patterns = Patterns(base, [_as_pattern(text, base) for text in self.patterns])
            if patterns.invalid:
                raise SetupError(f"--exclude {patterns.invalid[0]!r} is not a valid pattern")
            yield patterns


@dataclass
class Discovery:
    files: list[str] = field(default_factory=list)  # absolute, each file once
    problems: list[Problem] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


def discover(paths: Sequence[str], excludes: Excludes, all_tracked: bool = False) -> Discovery:
    """`all_tracked` says that the folders hold the files of a commit, and nothing else."""
    found = Discovery()
    by_real_path: dict[str, str] = {}
    real_folder = cache(os.path.realpath)
    for named in map(os.path.abspath, paths):
        if excludes.rule_out(named):
            continue
        try:
            os.stat(named)
        except OSError as error:
            found.problems.append(Problem(named, f"cannot read it: {reason(error)}"))
            continue
        is_folder = os.path.isdir(named)
        for path in _Tree(named, excludes, all_tracked).files(found) if is_folder else [named]:
            folder, name = os.path.split(path)
            real = os.path.join(real_folder(folder), name)
            real = os.path.realpath(real) if os.path.islink(real) else real
            if real not in by_real_path or os.path.islink(by_real_path[real]):
                by_real_path[real] = path
    found.files = list(by_real_path.values())
    found.notices = list(dict.fromkeys(found.notices))
    return found


class _Tree:
    """One named folder. What would exclude the folder itself does not count within it."""

    def __init__(self, top: str, excludes: Excludes, all_tracked: bool) -> None:
        self._top = top
        self._all_tracked = all_tracked
        self._from_settings = excludes.from_settings
        self._sparing_top = cache(lambda patterns: patterns.sparing(top))
        self._given = list(excludes.given(os.getcwd(), top))
        self._passed_over = cache(self._find_passed_over)

    def files(self, found: Discovery) -> Iterator[str]:
        lister = Lister(self._enters)
        for path, is_tracked in sorted(lister.files(self._top), key=_folder_by_folder):
            skip = self._passed_over(os.path.dirname(path), is_tracked or self._all_tracked)
            if skip is None:
                if os.path.isfile(path) and not self._excludes(path, False):
                    yield path
            elif skip.message:
                found.notices.append(skip)
        found.problems += lister.problems
        found.notices += lister.notices

    def _enters(self, folder: str) -> bool:
        skip = self._passed_over(folder, self._all_tracked)
        return skip is None or bool(skip.message)  # a notice is given only if it holds a script

    def _find_passed_over(self, folder: str, is_tracked: bool) -> Notice | None:
        """The folder at or above this one that is skipped. It has no message if none is due."""
        if folder == self._top:
            return None
        parent, name = os.path.split(folder)
        if above := self._passed_over(parent, is_tracked):
            return above
        if (name in _TOOL_FOLDERS and not is_tracked) or os.path.islink(folder):
            return Notice(folder, "")
        is_copy = name in _COPIES or _holds(folder, *_ENVIRONMENT_MARKERS)
        if (is_copy and not is_tracked) or self._excludes(folder, True):
            return Notice(folder, "")
        if is_copy:
            return Notice(folder, "skipped as installed or copied code; name it to have it read")
        if name in _OUTPUT_FOLDERS and not is_tracked and not _is_in_package(folder):
            return Notice(folder, "skipped as a tool's output; name it to have it read")
        return None

    def _excludes(self, path: str, is_folder: bool) -> bool:
        every = [*self._given, self._from_settings(path)]
        return any(one and self._sparing_top(one).match(path, is_folder) for one in every)


def _folder_by_folder(listed: Listed) -> tuple[list[str], str]:
    folder, name = os.path.split(listed.path)
    return folder.split(os.sep), name


def _holds(folder: str, *names: str) -> bool:
    return any(os.path.lexists(os.path.join(folder, name)) for name in names)


def _is_in_package(folder: str) -> bool:
    return _holds(folder, "__init__.py") or _holds(os.path.dirname(folder), "__init__.py")


def _as_pattern(text: str, base: str) -> str:
    """People also give paths, as their shell completes them: `./old` or an absolute one."""
    inside = os.path.join(base, "")
    if text.startswith(inside):
        text = "/" + text[len(inside) :]
    text = text.replace(os.sep, "/")
    return text[1:] if text.startswith("./") else text
