"""Patterns in the syntax of `.gitignore`, relative to a folder."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import Any

from .paths import ancestors, is_within

# pathspec lets a pattern for a folder decide for all that is in it, where git judges each entry by
# itself: `!logs/keep` does not take back `logs/keep/x.pyc`. So patterns and paths both get a last
# part that no real path has, and then only a whole path can match.
_FOLDER, _FILE, _EITHER = "/d\0", "/f\0", "/?\0"


class Patterns:
    def __init__(self, folder: str, lines: Iterable[str]) -> None:
        import pathspec  # slow to import, and a check of named files seldom needs it

        self._folder = os.path.join(folder, "")
        self.invalid: list[str] = []
        patterns: list[Any] = []  # their class differs between releases
        for line in lines:
            try:
                patterns += pathspec.GitIgnoreSpec.from_lines([_for_whole_paths(line)]).patterns
            except (ValueError, re.error):
                self.invalid.append(line)
        self._spec = pathspec.PathSpec(patterns)

    def match(self, path: str, is_folder: bool = False) -> bool:
        """Whether the path, or a folder that holds it, is matched."""
        folders = ancestors(os.path.dirname(path))
        return any(self.match_entry(above, True) for above in folders) or bool(
            self.match_entry(path, is_folder)
        )

    def match_entry(self, path: str, is_folder: bool) -> bool | None:
        """For the path itself: False where a `!` pattern takes it back, None where none speaks."""
        if not is_within(path, self._folder):
            return None
        relative = path[len(self._folder) :] + (_FOLDER if is_folder else _FILE)
        return self._spec.check_file(relative).include


def _for_whole_paths(line: str) -> str:
    line = re.sub(r"(?<!\\) +$", "", line)
    negation = "!" if line.startswith("!") else ""
    stem = line.removeprefix("!").removesuffix("/")
    if not stem or (len(stem) - len(stem.rstrip("\\"))) % 2:
        raise ValueError(line)
    if "/" not in stem:
        stem = "**/" + stem
    if stem.endswith("/**"):
        stem += "/*"
    return negation + stem + (_FOLDER if line.endswith("/") else _EITHER)
