"""A cell's changed source as JSON, in the manner of the editor that saved the cell."""

from __future__ import annotations

import json
import re
from collections import defaultdict, deque

from .document import with_plain_line_ends

_GAP = r'"\s*,\s*"'  # between two strings of a list
_LINE = re.compile(rf"((?:[^\\]|\\[^rn])*+)(\\r\\n|\\[rn]|\Z)({_GAP})?")
_ESCAPE = re.compile(r"\\u....|\\.")


def stored_like(stored: str, source: str, ascii_only: bool) -> str:
    """`source` in place of `stored`, a string or a list of them. Old lines keep their spelling."""
    is_list = stored.startswith("[")
    if not source:
        return "[]" if is_list else '""'
    first, last = stored.index('"') + 1, stored.rindex('"')
    opening, body, closing = stored[:first], stored[first:last], stored[last:]
    _, line_end, usual_gap = _LINE.findall(body)[0]
    line_end = line_end or r"\n"
    usual_gap = usual_gap or ('",' + opening[1:] if is_list else "")
    spellings: dict[str, deque[tuple[str, str]]] = defaultdict(deque)
    for match in _LINE.finditer(body):
        text, end, gap = match.groups("")
        gap = gap or (usual_gap if match.end() == len(body) else "")
        plain = with_plain_line_ends("".join(json.loads(f'["{text}"]')))
        spellings[plain].append((text, (end or line_end) + gap))
    escapes = {json.loads(f'"{escape}"'): escape for escape in _ESCAPE.findall(body)}

    def letter(plain: str) -> str:
        return escapes.get(plain) or json.dumps(plain, ensure_ascii=ascii_only)[1:-1]

    def spelt(line: str) -> tuple[str, str]:
        known = spellings[line]
        return known.popleft() if known else ("".join(map(letter, line)), line_end + usual_gap)

    *lines, (tail, _) = map(spelt, source.split("\n"))
    body_now = "".join(text + end for text, end in lines) + tail
    if not re.search(rf"{_GAP}\Z", body):  # only VS Code ends the list with an empty string
        body_now = re.sub(rf"{_GAP}\Z", "", body_now)
    return opening + body_now + closing
