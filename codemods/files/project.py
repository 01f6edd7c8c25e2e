"""The files of one run, read on demand, by absolute path."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from ..core.findings import Edit, Problem
from .errors import SourceError
from .imports import ImportResolver
from .source import Source


class Project:
    def __init__(self, roots: Sequence[str] = ()) -> None:
        """`roots` are the folders that the user named."""
        self.roots = [os.path.abspath(root) for root in roots]
        self.overlay: dict[str, Source] = {}  # what differs from the disk
        self._read: dict[str, Source | Problem] = {}
        self._imports = ImportResolver(self.roots)

    def source(self, path: str) -> Source:
        """Decodes the file but does not parse it. Raises `SourceError`."""
        return self.overlay.get(path) or self.original(path)

    def original(self, path: str) -> Source:
        """The file as it was first read, before any patch."""
        if path not in self._read:
            try:
                self._read[path] = Source.read(path)
            except SourceError as error:
                self._read[path] = error.problem
        source = self._read[path]
        if isinstance(source, Problem):
            raise SourceError(source)
        return source

    def release(self, path: str) -> None:
        """Lets go of a file's syntax tree, which is many times the size of its text."""
        self.source(path).__dict__.pop("_parsed", None)

    def add(self, path: str, data: bytes) -> None:
        """Lets `data`, a script or a notebook, stand for the file at `path`.

        What is wrong with it is raised by `source`, as for any other file.
        """
        try:
            self._read[path] = self.overlay[path] = Source.from_bytes(path, data)
        except SourceError as error:
            self._read[path] = error.problem

    def resolve(self, module: str, importer: str, entry: str, level: int = 0) -> str | None:
        """The file, or the folder of a namespace package, that an import names in the project."""
        return self._imports.resolve(module, importer, entry, level)

    def patched(self, edits: Iterable[Edit]) -> Project:
        by_path: dict[str, list[Edit]] = {}
        for edit in edits:
            by_path.setdefault(edit.path, []).append(edit)
        copy = Project()
        copy.roots, copy._read, copy._imports = self.roots, self._read, self._imports
        copy.overlay = dict(self.overlay)
        for path, own in by_path.items():
            copy.overlay[path] = self.source(path).patched(own)
        return copy
