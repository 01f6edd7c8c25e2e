"""Syntax newer than the running Python, respelt so that every statement stays where it was.

libcst reads one statement at a time, and only those that `ast` refuses: it is slow, and a whole
file could hold nesting that overflows its native stack.
"""

from __future__ import annotations

import re

from .statements import statements
from .syntax import is_valid

_SIGNS = re.compile(
    r"\b(?:type\s+\w+\s*[=\[]|(?:def|class)\s+\w+\s*\[|lazy\s+(?:import|from)\b)|^except\b.*,"
    r"|\b(?i:[ft]r?|r[ft])[\"']|[\[({]\s*\*"
)
_MAX_TOKENS = 2000  # of one statement, so that its depth is safe for libcst

# What a logical line needs before and after it to be a program, by how it starts.
_SURROUNDINGS = {
    "@": ("", "\ndef _(): pass"),
    "elif": ("if _: pass\n", ""),
    "else": ("if _: pass\n", ""),
    "try": ("", "\nfinally: pass"),
    "except": ("try: pass\n", ""),
    "finally": ("try: pass\n", ""),
    "match": ("", "\n case _: pass"),
    "case": ("match _:\n ", ""),
}


def lower(text: str) -> str:
    """What cannot be lowered is left as it is, for the parser to report."""
    pieces, done = [], 0
    for start, end in statements(text):
        if _SIGNS.search(statement := text[start:end]):
            pieces += [text[done:start], _lower_statement(statement)]
            done = end
    return "".join(pieces) + text[done:]


def _lower_statement(statement: str) -> str:
    keyword = re.split(r"(?<=@)|[^@\w]", statement, maxsplit=1)[0]
    frames = [
        (before, body + after)
        for before, after in dict.fromkeys([_SURROUNDINGS.get(keyword, ("", "")), ("", "")])
        for body in ("", "\n  pass")
    ]
    if any(is_valid(before + statement + after) for before, after in frames):
        return statement
    if len(re.findall(r"\w+|\S", statement)) > _MAX_TOKENS:
        return statement
    from .respelling import respell

    for before, after in frames:
        lowered = respell(before + statement + after)
        if is_valid(lowered):
            return lowered[len(before) : len(lowered) - len(after)]
    return statement
