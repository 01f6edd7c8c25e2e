"""Where statements start and end, in text that this Python's own tokenizer may refuse."""

from __future__ import annotations

import re
from collections.abc import Iterator

_INDENT = re.compile(r"[ \t\f]*")
_QUOTE = "'''|\"\"\"|'|\""
_CODE = re.compile(rf"#.*|\\\n|[][(){{}}:\n]|(\b(?i:[ft]r?|r[ft]))?({_QUOTE})")
_PLAIN_STRING = re.compile(r"\\[\s\S]|['\"\n]")
_FORMATTED_STRING = re.compile(r"\\N\{[\w -]*\}|\\[^{}]|\{\{|['\"\n{]")
_FORMAT_SPEC = re.compile(r"[{}]")

_BRACKET, _FIELD, _SPEC = "(", "{", ":"


def statement_start(text: str, line_start: int) -> int:
    indent = _INDENT.match(text, line_start)
    return indent.end() if indent else line_start


def statement_end(text: str, at: int) -> int:
    """The offset of the line end that closes the logical line which starts at `at`."""
    # Brackets, the fields of f-strings, and strings: as their quote, after "f" if they have fields.
    inside: list[str] = []
    while token := _pattern(inside[-1] if inside else _BRACKET).search(text, at):
        at, mark = token.end(), token[0]
        if token.re is _CODE:
            if token[2]:
                inside.append(("f" if token[1] else "") + token[2])
            elif mark in ("(", "[", "{"):
                inside.append(_BRACKET)
            elif mark in (")", "]", "}") and inside:
                inside.pop()
            elif mark == ":" and inside[-1:] == [_FIELD]:
                inside[-1] = _SPEC
            elif mark == "\n" and not inside:
                return token.start()
        elif mark == "{":
            inside.append(_FIELD)
        elif mark == "}":
            inside.pop()
        elif text.startswith(quote := inside[-1].removeprefix("f"), token.start()):
            inside.pop()
            at = token.start() + len(quote)
        elif mark == "\n" and len(quote) == 1:  # never closed
            inside.pop()
            at = token.start()
    return len(text)


def _pattern(context: str) -> re.Pattern[str]:
    if context in (_BRACKET, _FIELD):
        return _CODE
    if context == _SPEC:
        return _FORMAT_SPEC
    return _FORMATTED_STRING if context.startswith("f") else _PLAIN_STRING


def statements(text: str) -> Iterator[tuple[int, int]]:
    """The extent of each logical line, without its indentation and line end."""
    at = 0
    while at < len(text):
        start = statement_start(text, at)
        end = statement_end(text, start)
        yield start, end
        at = end + 1
