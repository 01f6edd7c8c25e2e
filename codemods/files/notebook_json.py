"""A notebook's JSON: reading its cells, and changing their source and no other byte.

Jupyter, Colab and VS Code each indent and escape in their own way, so nothing is dumped again.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from ..core.findings import Problem
from .cell_source import stored_like
from .document import Replacement, with_plain_line_ends
from .errors import SourceError
from .script import refuse_wide_encoding

Keys = tuple[str | int, ...]

_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_SCALAR = re.compile(_STRING + rb"|[^\s,\]}]+")
_TO_BRACKET = re.compile(rb'(?:[^][{}"]++|%b)*+.' % _STRING)
_BETWEEN = re.compile(rb"(?:\xef\xbb\xbf)?[\s,:]*")
# What VS Code records while no kernel is chosen.
_NO_LANGUAGE = ("plaintext", "text", "unknown")


class StoredCell(NamedTuple):
    kind: object  # its `cell_type`
    source: str  # with `\n` line ends
    keys: Keys  # the way to its source in the JSON


class NotebookFile:
    """The notebook as it was read. Its outputs are not kept apart from `data`."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.data = data
        self._members: dict[int, dict[str | int, tuple[int, int]]] = {}
        notebook = self._load()
        self.language = _language(notebook)
        self.cells = list(self._cells(notebook))

    def _load(self) -> Any:
        refuse_wide_encoding(self.path, self.data, "Jupyter")
        if self.data.startswith(b"version https://git-lfs"):
            raise self._refusal("it is a Git LFS pointer: run `git lfs pull`")
        try:
            text = self.data.decode("utf-8-sig")
            if not text or text.isspace():  # as editors create a new notebook
                return {"cells": []}
            return json.loads(text, object_hook=_without_outputs)
        except UnicodeDecodeError as error:
            line = self.data.count(b"\n", 0, error.start) + 1
            raise self._refusal("it is not encoded in UTF-8", line) from None
        except json.JSONDecodeError as error:
            if text.startswith("<<<<<<<", error.pos):
                raise self._refusal("it holds an unresolved merge conflict", error.lineno) from None
            cause = error.msg.removesuffix(" at").removesuffix(" starting").lower()
            raise self._refusal(f"its JSON is broken ({cause})", error.lineno) from None
        except RecursionError:
            raise self._refusal("its JSON is too deeply nested") from None
        except ValueError:
            raise self._refusal("its JSON holds a number too long to read") from None

    def _cells(self, notebook: Any) -> Iterable[StoredCell]:
        sheets = _lookup(notebook, "worksheets")  # format 3
        is_old = isinstance(sheets, list) and "cells" not in notebook
        lists: list[Keys] = [("cells",)]
        if is_old:
            lists = [("worksheets", index, "cells") for index in range(len(sheets))]
        number = 0
        for keys in lists:
            cells = _lookup(notebook, *keys)
            if not isinstance(cells, list):
                raise self._refusal("it has no list of cells")
            for index, cell in enumerate(cells):
                number += 1
                if not isinstance(cell, dict):
                    raise self._refusal(f"cell {number} is not a JSON object")
                kind = cell.get("cell_type")
                key = "input" if is_old and kind == "code" else "source"
                source = cell.get(key) or ""
                if isinstance(source, list) and all(isinstance(line, str) for line in source):
                    source = "".join(source)
                if not isinstance(source, str):
                    raise self._refusal(f"the source of cell {number} is not text")
                yield StoredCell(kind, with_plain_line_ends(source), (*keys, index, key))

    def _refusal(self, cause: str, line: int | None = None) -> SourceError:
        return SourceError(Problem(self.path, f"not a readable notebook: {cause}", line))

    def replacements(self, sources: Mapping[int, str]) -> Iterator[Replacement]:
        """What gives these cells, by index, these sources."""
        for index in sorted(sources):
            start = end = _after(_BETWEEN, self.data, 0)
            for key in self.cells[index].keys:
                if start not in self._members:
                    self._members[start] = _member_spans(self.data, start)
                start, end = self._members[start][key]
            stored = stored_like(self.data[start:end].decode(), sources[index], self.data.isascii())
            yield Replacement(start, end, stored.encode())


def _without_outputs(members: dict[str, Any]) -> dict[str, Any]:
    members.pop("outputs", None)
    return members


def _lookup(value: Any, *keys: str | int) -> Any:
    try:
        for key in keys:
            value = value[key]
    except (LookupError, TypeError):
        return None
    return value


def _language(notebook: Any) -> str:
    for keys in (("kernelspec", "language"), ("language_info", "name")):
        name = _lookup(notebook, "metadata", *keys)
        if name and isinstance(name, str) and name not in _NO_LANGUAGE:
            return name
    return "python"


def _member_spans(data: bytes, start: int) -> dict[str | int, tuple[int, int]]:
    """Where each value lies in the object or array at `start`, which is known to be valid."""
    spans: dict[str | int, tuple[int, int]] = {}
    at = _after(_BETWEEN, data, start + 1)
    while data[at] not in b"]}":
        key: str | int = len(spans)
        if data.startswith(b"{", start):
            key = json.loads(data[at : (end := _value_end(data, at))])
            at = _after(_BETWEEN, data, end)
        spans[key] = at, _value_end(data, at)
        at = _after(_BETWEEN, data, spans[key][1])
    return spans


def _value_end(data: bytes, at: int) -> int:
    """Passes over a value without building it, since it may be all of a cell's output."""
    if data[at] not in b"[{":
        return _after(_SCALAR, data, at)
    depth, at = 1, at + 1
    while depth:
        at = _after(_TO_BRACKET, data, at)
        depth += 1 if data[at - 1] in b"[{" else -1
    return at


def _after(pattern: re.Pattern[bytes], data: bytes, at: int) -> int:
    match = pattern.match(data, at)
    return match.end() if match else at
