"""A notebook's JSON: reading its cells, and changing their source and no other byte.

Jupyter, Colab and VS Code each indent and escape in their own way, so nothing is dumped again.
"""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ..core.findings import Edit, Problem
from .document import with_plain_line_ends
from .errors import SourceError
from .script import refuse_wide_encoding

Keys = tuple[str | int, ...]

_SPACE = re.compile(r"[ \t\r\n]*")
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_ESCAPE = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.|.", re.DOTALL)
_skip_value = json.JSONDecoder().raw_decode


class StoredCell(NamedTuple):
    kind: object  # its `cell_type`
    source: str  # with `\n` line ends
    language: str  # where it differs from the notebook's
    keys: Keys  # the way to its source in the JSON


class NotebookFile:
    """The notebook as it was read. Its outputs are not kept apart from `data`."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.data = data
        self._members: dict[int, dict[str | int, tuple[int, int]]] = {}
        self._json = ""
        notebook = self._load()
        self.language = _language(notebook)
        self.cells = list(self._cells(notebook))

    def _load(self) -> Any:
        refuse_wide_encoding(self.path, self.data, "Jupyter")
        if self.data.startswith(b"version https://git-lfs"):
            raise self._refusal("it is a Git LFS pointer: run `git lfs pull`")
        try:
            text = self.data.decode("utf-8-sig")
            # Editors create a new notebook as an empty file.
            return json.loads(text) if text and not text.isspace() else {"cells": []}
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
                language = _lookup(cell, "metadata", "vscode", "languageId") or ""
                source = with_plain_line_ends(source)
                yield StoredCell(kind, source, str(language), (*keys, index, key))

    def _refusal(self, cause: str, line: int | None = None) -> SourceError:
        return SourceError(Problem(self.path, f"not a readable notebook: {cause}", line))

    def spelling(self, index: int) -> Spelling:
        start, end = self._span(self.cells[index].keys)
        return _spelling(self._json[start:end], self._json)

    def with_sources(self, sources: Mapping[int, Spelling]) -> bytes:
        if not sources:
            return self.data
        pieces, done = [], 0
        for index in sorted(sources):
            start, end = self._span(self.cells[index].keys)
            pieces += [self._json[done:start], sources[index].json()]
            done = end
        mark = codecs.BOM_UTF8 if self.data.startswith(codecs.BOM_UTF8) else b""
        return mark + "".join([*pieces, self._json[done:]]).encode()

    def _span(self, keys: Keys) -> tuple[int, int]:
        self._json = self._json or self.data.decode("utf-8-sig")
        start = end = _after_space(self._json, 0)
        for key in keys:
            if start not in self._members:
                self._members[start] = _member_spans(self._json, start)
            start, end = self._members[start][key]
        return start, end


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
        if name and isinstance(name, str):
            return name
    return "python"


def _after_space(text: str, at: int) -> int:
    match = _SPACE.match(text, at)
    return match.end() if match else at


def _member_spans(text: str, start: int) -> dict[str | int, tuple[int, int]]:
    """Where each value lies in the object or array at `start`, which is known to be valid."""
    spans: dict[str | int, tuple[int, int]] = {}
    at = _after_space(text, start + 1)
    while text[at] not in "]}":
        key: str | int = len(spans)
        if text[start] == "{":
            key, at = _skip_value(text, at)
            at = _after_space(text, _after_space(text, at) + 1)
        spans[key] = at, _skip_value(text, at)[1]
        at = _after_space(text, spans[key][1])
        if text[at] == ",":
            at = _after_space(text, at + 1)
    return spans


class Spelling(NamedTuple):
    """How a cell's source is written in the JSON, character by character."""

    opening: str
    # For each character of the source and of one more line end: its spelling, and what follows
    # it there if it is the last of a string in the list.
    letters: list[tuple[str, str]]
    closing: str
    line_end: tuple[str, str]
    escapes: dict[str, str]
    ascii_only: bool
    ends_with_empty_string: bool  # VS Code's way to write a source that ends with a line end

    def patched(self, edits: Iterable[Edit]) -> Spelling:
        letters, done = [], 0
        for edit in edits:
            letters += [*self.letters[done : edit.start], *map(self._spell, edit.text)]
            done = edit.end
        return self._replace(letters=letters + self.letters[done:])

    def _spell(self, letter: str) -> tuple[str, str]:
        if letter == "\n":
            return self.line_end
        plain = json.dumps(letter, ensure_ascii=self.ascii_only)[1:-1]
        return self.escapes.get(letter, plain), ""

    def json(self) -> str:
        letters = self.letters
        if letters and letters[-1][0].endswith(_LINE_ENDS):
            letters = letters[:-1]
        if not letters:
            return '""' if self.opening == '"' else "[]"
        pieces = [self.opening]
        for (letter, gap), (following, _) in zip(letters, [*letters[1:], ("", "")], strict=True):
            if letter in _RETURNS and following in _FEEDS:
                letter += r"\n"  # or two line ends would read as one
            is_kept = following or (self.ends_with_empty_string and letter.endswith(_LINE_ENDS))
            pieces += [letter, gap if is_kept else ""]
        return "".join([*pieces, self.closing])


_RETURNS = (r"\r", r"\u000d", r"\u000D")
_FEEDS = (r"\n", r"\u000a", r"\u000A")
_LINE_ENDS = _RETURNS + _FEEDS


def _spelling(source: str, notebook: str) -> Spelling:
    """`source` is the JSON of a string or a list of strings, with at least one character."""
    strings = list(_STRING.finditer(source))
    filled = [string for string in strings if string[0] != '""']
    opening, closing = source[: filled[0].start() + 1], source[strings[-1].end() - 1 :]
    if not source.startswith("["):
        gap = ""
    elif len(strings) > 1:
        gap = source[strings[0].end() - 1 : strings[1].start() + 1]
    else:
        gap = '",' + opening[1:]
    letters: list[tuple[str, str]] = []
    for string, following in zip(filled, [*filled[1:], strings[-1]], strict=True):
        for letter in _ESCAPE.findall(string[0][1:-1]):
            if letter in _FEEDS and letters and letters[-1][0] in _RETURNS:
                letter = "".join(letters.pop()) + letter
            letters.append((letter, ""))
        last = letters[-1][0]
        if following is not string:
            letters[-1] = last, source[string.end() - 1 : following.start() + 1]
        elif last.endswith(_LINE_ENDS):
            letters[-1] = last, gap
    line_end = (r"\r\n" if (r"\r\n", gap) in letters else r"\n"), gap
    escapes = {
        json.loads(f'"{letter}"'): letter
        for letter, _ in letters
        if letter.startswith("\\") and not letter.endswith(_LINE_ENDS)
    }
    ends_empty = strings[-1] is not filled[-1]
    letters.append(line_end)
    return Spelling(opening, letters, closing, line_end, escapes, notebook.isascii(), ends_empty)
