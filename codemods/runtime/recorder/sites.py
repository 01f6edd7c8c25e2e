"""Where something was recorded: the place in the code, and the calls and loops around it."""

from __future__ import annotations

import ast
import functools
import itertools
import zlib
from typing import Any

from .recording import Form, SiteSeen

# What an expression is to the one around it.
OPERAND, OWNER, TARGET, RECEIVER, KEPT = range(5)

KEEPING_METHODS = frozenset(
    ["append", "appendleft", "add", "insert", "extend", "extendleft", "setdefault"]
)


class Site:
    __slots__ = (
        "accumulates",
        "count",
        "counted_at",
        "depth",
        "exact",
        "form",
        "key",
        "listed",
        "name",
        "names",
        "parent",
        "ran",
        "role",
        "scope",
        "span",
        "text",
    )

    def __init__(self, key: int, span: tuple[str, int, int, int, int], form: Form) -> None:
        self.key, self.span, self.form = key, span, form
        self.name = ""
        self.text = ""  # for a method call, what it is called on, such as `self.critic`
        self.names: tuple[str, ...] = ()  # the variables that it binds
        self.parent: Site | None = None  # the operation that takes its value
        self.role = OPERAND
        self.scope = 0  # the key of the function, or module, that holds it
        self.depth = 0  # the loop statements around it, in that function
        self.exact = True  # False in an f-string, where older Pythons give wrong columns
        self.accumulates = False
        self.listed = False  # a loop over a few things that are written out
        self.ran = False
        # For the limits on how often one site is recorded.
        self.count = 0
        self.counted_at = -1

    def seen(self) -> SiteSeen:
        return SiteSeen(self.span, self.form, self.name, self.accumulates)


SITES: dict[int, Site] = {}
NOWHERE = SITES[0] = Site(0, ("", 0, 0, 0, 0), "statement")


_runs = itertools.count(1)


class Nesting:
    """One call, or one iteration of a loop. It lives only as long as a record points to it."""

    __slots__ = ("iteration", "kind", "outer", "run", "site", "started")

    def __init__(self, outer: Nesting | None, kind: str, site: Site, started: int = 0) -> None:
        self.outer, self.kind, self.site = outer, kind, site
        self.run, self.iteration = next(_runs), 0
        self.started = started  # how many autograd nodes had been recorded by then

    def following(self, started: int) -> Nesting:
        level = Nesting(self.outer, self.kind, self.site, started)
        level.run, level.iteration = self.run, self.iteration + 1
        return level


Where = tuple[Site, Nesting | None]


@functools.cache
def site_at(span: Any) -> Site:
    """The site for a span, where no `Numbering` has made one."""
    key = -len(SITES)
    SITES[key] = Site(key, span, "statement")
    return SITES[key]


class Numbering:
    """Keys depend on the file alone, since compiled code may be pickled for another process."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._last = zlib.crc32(path.encode(errors="replace")) << 24

    def site(self, node: ast.AST, form: Form) -> Site:
        self._last += 1
        if self._last not in SITES:
            fields = ("lineno", "col_offset", "end_lineno", "end_col_offset")
            line, column, end_line, end_column = (getattr(node, name, 0) for name in fields)
            span = (self._path, line, column, end_line, end_column)
            SITES[self._last] = Site(self._last, span, form)
        return SITES[self._last]
