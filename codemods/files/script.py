"""A Python file: its encoding, its line ends, and edits that leave all other bytes alone."""

from __future__ import annotations

import codecs
import re
from bisect import bisect_left
from collections.abc import Sequence

from ..core.findings import Edit, Problem
from .document import (
    Location,
    line_and_column,
    narrowed,
    splice,
    split_lines,
    with_plain_line_ends,
)
from .errors import SourceError

# PEP 263. `tokenize.detect_encoding` is stricter than Python: it refuses CR line ends, and a
# first line that is itself in the declared encoding.
_CODING = re.compile(
    rb"(?:[ \t\f]*(?:#[^\r\n]*)?(?:\r\n?|\n))??[ \t\f]*#[^\r\n]*?coding[:=][ \t]*([-\w.]+)"
)
_EDITOR_SPELLING = re.compile(r"(utf-8|latin-1|iso-8859-1|iso-latin-1)-.*")  # as in utf-8-unix
_LINE_END = re.compile(r"\r\n?|\n")


class Script:
    def __init__(
        self, path: str, data: bytes, text: str, encoding: str, obstacle: Problem | None = None
    ) -> None:
        self.path = path
        self.data = data
        self.text = text
        self.encoding = encoding
        self.obstacle = obstacle
        self.notices: list[str] = []

    def locate(self, offset: int) -> Location:
        return Location(None, *line_and_column(self.text, offset))

    def lines(self, cell: int | None) -> list[str]:
        return split_lines(self.text)

    def patched(self, edits: Sequence[Edit]) -> Script:
        text = splice(self.text, edits)
        data = None if self.obstacle else self._encoded(edits, text)
        if data is None:
            message = f"the repair cannot be written in this file's encoding, {self.encoding}"
            return Script(self.path, self.data, text, self.encoding, Problem(self.path, message))
        return Script(self.path, data, text, self.encoding)

    def _encoded(self, edits: Sequence[Edit], expected: str) -> bytes | None:
        """The bytes with the edits made, or None unless they read back as `expected`."""
        body = self.data.removeprefix(codecs.BOM_UTF8)
        try:
            data = self.data[: len(self.data) - len(body)] + self._spliced(body, edits)
            return data if read_script(self.path, data).text == expected else None
        except (UnicodeError, SourceError):
            return None

    def _spliced(self, body: bytes, edits: Sequence[Edit]) -> bytes:
        stored = body.decode(self.encoding)
        # Where in `text` each line end is that takes two characters in `stored`.
        pairs = [match.start() - i for i, match in enumerate(re.finditer("\r\n", stored))]
        result = bytearray()

        def append(piece: bytes) -> None:
            if result.endswith(b"\r") and piece.startswith(b"\n"):
                result.extend(b"\n")  # or two line ends would read as one
            result.extend(piece)

        done = done_bytes = 0
        for edit in (narrowed(edit, self.text) for edit in edits):
            start, end = (at + bisect_left(pairs, at) for at in (edit.start, edit.end))
            # Old bytes are copied, never encoded again: some encodings spell a letter two ways.
            kept = len(stored[done:start].encode(self.encoding))
            append(body[done_bytes : done_bytes + kept])
            append(edit.text.replace("\n", _line_end_at(stored, start)).encode(self.encoding))
            done, done_bytes = end, done_bytes + kept + len(stored[start:end].encode(self.encoding))
        append(body[done_bytes:])
        return bytes(result)


def _line_end_at(stored: str, offset: int) -> str:
    """That of the line at `offset`, or for a last line without one, of the line before."""
    previous = max(stored.rfind("\n", 0, offset), stored.rfind("\r", 0, offset))
    match = _LINE_END.search(stored, offset) or _LINE_END.search(stored, max(previous - 1, 0))
    return match[0] if match else "\n"


def read_script(path: str, data: bytes) -> Script:
    refuse_wide_encoding(path, data, "Python")
    body = data.removeprefix(codecs.BOM_UTF8)
    declared = _declared_encoding(path, body)
    if declared not in (None, "utf-8") and len(body) != len(data):
        message = f"it starts with a UTF-8 byte order mark, but its coding line says {declared}"
        raise SourceError(Problem(path, message, 1))
    encoding = declared or "utf-8"
    try:
        text = with_plain_line_ends(body.decode(encoding))
    except UnicodeDecodeError as error:
        raise SourceError(_undecodable(path, body, error.start, declared)) from None
    except (LookupError, UnicodeError):
        raise SourceError(_unknown_encoding(path, encoding)) from None
    return Script(path, data, text, encoding)


def refuse_wide_encoding(path: str, data: bytes, reader: str) -> None:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        name = "UTF-32"
    elif data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        name = "UTF-16"
    else:
        return
    message = f"it is saved as {name}, which {reader} cannot read: save it as UTF-8"
    raise SourceError(Problem(path, message))


def _declared_encoding(path: str, body: bytes) -> str | None:
    match = _CODING.match(body)
    if not match:
        return None
    name = match[1].decode()
    plain = _EDITOR_SPELLING.fullmatch(name.lower().replace("_", "-"))
    try:
        return codecs.lookup(plain[1].replace("iso-latin", "latin") if plain else name).name
    except LookupError:
        raise SourceError(_unknown_encoding(path, name)) from None


def _unknown_encoding(path: str, name: str) -> Problem:
    return Problem(path, f"its coding line names {name!r}, which is no known text encoding", 1)


def _undecodable(path: str, body: bytes, offset: int, declared: str | None) -> Problem:
    line = len((body[:offset] + b".").splitlines())
    byte = f"byte 0x{body[min(offset, len(body) - 1)]:02x}"
    if declared:
        message = f"{byte} is not valid in {declared}, the encoding that its coding line declares"
    elif b"\0" in body:
        return Problem(path, "it holds binary data, not Python source")
    else:
        message = (
            f"{byte} is not UTF-8, and no other encoding is declared: save the file as UTF-8, or "
            "name its encoding in a first line such as `# coding: latin-1`"
        )
    return Problem(path, message, line)
