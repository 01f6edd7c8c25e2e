"""Patterns in the syntax of `.gitignore`, relative to a folder."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from .paths import is_within


class Patterns:
    def __init__(self, folder: str, lines: Iterable[str]) -> None:
        from pathspec import GitIgnoreSpec, PathSpec  # slow to import, and seldom needed

        self._folder = folder
        self._lines: list[str] = []
        self.invalid: list[str] = []
        for line in lines:
            try:
                GitIgnoreSpec.from_lines([line])
            except (ValueError, re.error):
                self.invalid.append(line)
            else:
                # To pathspec, `logs/**` is also `logs` itself, and `!logs/keep` is never reached.
                self._lines.append(line + "/*" if line.endswith("/**") else line)
        self._files = GitIgnoreSpec.from_lines(self._lines)
        self._folders = PathSpec(self._files.patterns)  # the last match wins, as `!*/` needs

    def match(self, path: str, is_folder: bool = False) -> bool | None:
        """True if it or a folder above is matched, False if a `!` takes that back, else None."""
        if path == self._folder or not is_within(path, self._folder):
            return None
        relative = os.path.relpath(path, self._folder)
        spec, name = (self._folders, relative + "/") if is_folder else (self._files, relative)
        return spec.check_file(name).include

    def sparing(self, folder: str) -> Patterns:
        """These patterns, without those that rule out all of `folder`."""
        if not self.match(folder, True):
            return self
        kept = [x for x in self._lines if not Patterns(self._folder, [x]).match(folder, True)]
        return Patterns(self._folder, kept)
