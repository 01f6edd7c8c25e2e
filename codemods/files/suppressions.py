"""`# gradmend: ignore[rule]` and `# gradmend: ignore-file` comments."""

from __future__ import annotations

import io
import re
import tokenize
from typing import NamedTuple

_COMMENT = re.compile(r"#\s*gradmend\s*:\s*ignore(-file)?(?![\w-])(?:\s*\[([^\]#]*))?")


class Suppression(NamedTuple):
    line: int
    rules: tuple[str, ...] | None  # None stands for all
    lines: range | None  # of its statement; None stands for the whole file

    def covers(self, rule: str, line: int) -> bool:
        return (self.rules is None or rule in self.rules) and (
            self.lines is None or line in self.lines
        )


def find_suppressions(runnable: str) -> list[Suppression]:
    """A comment covers its statement, or for a compound statement, the header only."""
    found: list[Suppression] = []
    pending: list[Suppression] = []
    first_line = None
    try:
        for token in tokenize.generate_tokens(io.StringIO(runnable).readline):
            line = token.start[0]
            if token.type == tokenize.COMMENT:
                for match in _COMMENT.finditer(token.string):
                    rules = None if match[2] is None else tuple(re.findall(r"[^,\s]+", match[2]))
                    comment = Suppression(line, rules, None if match[1] else range(0))
                    (pending if first_line and not match[1] else found).append(comment)
            elif token.type == tokenize.NEWLINE:
                lines = range(first_line or line, line + 1)
                found += [comment._replace(lines=lines) for comment in pending]
                first_line, pending = None, []
            elif token.type not in (tokenize.NL, tokenize.INDENT, tokenize.DEDENT):
                first_line = first_line or line
    except (tokenize.TokenError, SyntaxError):
        pass  # `tokenize` is stricter than the parser about a stray backslash
    return sorted(found, key=lambda comment: comment.line)
