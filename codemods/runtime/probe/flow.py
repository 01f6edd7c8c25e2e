"""Where the program is: its calls and loop iterations, as far as they are the project's."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

from ..recorder.sites import NOWHERE, Nesting, Site


class OpenCall:
    """A call expression whose callee is known and whose result is not."""

    __slots__ = ("callbacks", "callee", "driver", "is_own", "site", "subjects")

    def __init__(self, site: Site, callee: Any) -> None:
        self.site, self.callee = site, callee
        self.is_own = False  # it ran a function of the project
        # Where a library calls the project back: its unseen loop's iteration, and who had it.
        self.driver: Nesting | None = None
        self.callbacks: set[tuple[int, int]] | None = None
        # The objects whose methods those are, by `id`: what a method calls each, and a weak link.
        self.subjects: dict[int, tuple[str, Callable[[], Any]]] | None = None


class OpenFrame:
    """One execution of a function or module of the project."""

    __slots__ = (
        "base",
        "calls",
        "function",
        "level",
        "loops",
        "operands",
        "outer",
        "owners",
        "recorded",
        "statement",
    )

    def __init__(self, function: Site, base: Nesting | None, outer: OpenFrame | None) -> None:
        self.function, self.outer = function, outer
        self.base = self.level = base
        self.loops: list[Nesting] = []  # the iteration of each loop statement, outermost first
        self.calls: list[OpenCall] = []
        self.statement = function
        self.operands: dict[Site, list[Any]] = {}  # what each unfinished operation was given
        self.owners: dict[Site, int] = {}  # the object that an attribute or item is read from
        self.recorded = 0  # the size of the recording when it began

    def reach(self, statement: Site) -> None:
        """Whatever a `break` or an exception left unfinished ends here."""
        statement.ran = True
        self.statement = statement
        loops = self.loops
        if len(loops) > statement.depth:
            del loops[statement.depth :]
        self.level = loops[-1] if loops else self.base
        if self.calls:
            self.calls.clear()
        if self.operands:
            self.operands.clear()

    def end_call(self, site: Site) -> OpenCall | None:
        calls = self.calls
        while calls:
            call = calls.pop()
            if call.site is site:
                return call
        return None

    def place(self) -> tuple[Site, Nesting | None]:
        """Where it is waiting for other code."""
        if not self.calls:
            return self.statement, self.level
        call = self.calls[-1]
        return call.site, call.driver or self.level


class Thread(threading.local):
    def __init__(self) -> None:
        self.frame = OpenFrame(NOWHERE, None, None)

    def leave(self, function: Site) -> OpenFrame | None:
        frame = self.frame
        # A lambda has no `finally`, so one that raised is still on top.
        while frame.outer and frame.function is not function and frame.function.name == "<lambda>":
            frame = frame.outer
        if frame.function is not function or frame.outer is None:
            return None
        self.frame = frame.outer
        return frame
