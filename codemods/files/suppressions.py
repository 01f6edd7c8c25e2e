"""`# gradmend: ignore[rule]` and `# gradmend: ignore-file` comments."""

from __future__ import annotations

import io
import re
import tokenize
from collections.abc import Collection, Iterator
from itertools import takewhile
from typing import NamedTuple

from .errors import closest_name, unknown_name

_ADDRESSED = re.compile(r"#\s*gradmend(?:\s*:|[\s-]+(?:ignore|disable|noqa|skip)\b)[^#]*", re.I)
_IGNORE = re.compile(r"#\s*gradmend\s*:\s*ignore(?P<file>-file)?(?![\w-])\s*(?P<rest>.*)")
_FORM = "write `# gradmend: ignore[rule]` or `# gradmend: ignore-file[rule]`"


class Suppression(NamedTuple):
    line: int
    rules: tuple[str, ...] | None  # None stands for all
    lines: range | None  # of its statement; None stands for the whole file
    flaws: tuple[str, ...]  # what its author should be told

    def covers(self, rule: str, line: int) -> bool:
        return (self.rules is None or rule in self.rules) and (
            self.lines is None or line in self.lines
        )


def find_suppressions(runnable: str, known: Collection[str]) -> Iterator[Suppression]:
    """`known` are the names of the rules."""
    for line, comment, statement in _comments(runnable):
        for text in map(str.strip, _ADDRESSED.findall(comment)):
            if not (match := _IGNORE.match(text)):
                yield Suppression(line, (), None, (f"`{text}` has no effect; {_FORM}",))
                continue
            rules, flaws = _rules(match["rest"], known)
            if not (statement or match["file"]):
                flaws.append("on a line of its own it covers nothing; put it after the statement")
            yield Suppression(line, rules, None if match["file"] else statement, tuple(flaws))


def _rules(rest: str, known: Collection[str]) -> tuple[tuple[str, ...] | None, list[str]]:
    """The rules that the text after `ignore` names, and its flaws."""
    if rest.startswith("["):
        names = re.findall(r"[^,\s]+", rest[1:].partition("]")[0])
        flaws = [unknown_name("rule", name, known) for name in names if name not in known]
        if not names or "]" not in rest:
            flaws.append(f"its brackets are {'not closed' if names else 'empty'}; {_FORM}")
        return tuple(names), flaws
    # Without brackets, what starts with the names of rules means those, and the rest is prose.
    words = [word for word in re.findall(r"[^\s,;.:=(){}\[\]\"'`]+", rest) if word != "and"]
    names = list(takewhile(lambda word: _rule_meant(word, known), words))
    if not names and words and all(re.fullmatch(r"\w+(-\w+)+", word) for word in words):
        return None, [f"{words[0]!r} is no rule, so the comment covers every rule; {_FORM}"]
    flaws = [unknown_name("rule", name, known) for name in names if name not in known]
    return tuple(_rule_meant(name, known) or name for name in names) or None, flaws


def _rule_meant(word: str, known: Collection[str]) -> str | None:
    return closest_name(word, known, cutoff=0.85)


def _comments(runnable: str) -> Iterator[tuple[int, str, range]]:
    """Each with its line, and the lines of its statement: of a compound one, the header only."""
    pending: list[tuple[int, str]] = []
    first_line = None
    try:
        for token in tokenize.generate_tokens(io.StringIO(runnable).readline):
            line = token.start[0]
            if token.type == tokenize.COMMENT and first_line:
                pending.append((line, token.string))
            elif token.type == tokenize.COMMENT:
                yield line, token.string, range(0)
            elif token.type == tokenize.NEWLINE:
                yield from ((*comment, range(first_line or line, line + 1)) for comment in pending)
                first_line, pending = None, []
            elif token.type not in (tokenize.NL, tokenize.INDENT, tokenize.DEDENT):
                first_line = first_line or line
    except (tokenize.TokenError, SyntaxError):
        pass  # `tokenize` is stricter than the parser about a stray backslash
