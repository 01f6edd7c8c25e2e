"""Where something was recorded: the place in the code, and the calls and loops around it."""

from __future__ import annotations

import functools
import itertools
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


Where = tuple[Site, "Nesting | None"]  # quoted for Python 3.9


@functools.cache
def site_at(span: Any) -> Site:
    """The one site for this span, in a rehearsal. The probe numbers its own, from 1 up."""
    key = -len(SITES)
    SITES[key] = Site(key, span, "statement")
    return SITES[key]
