"""The rows and events of one process, and their saved form."""

from __future__ import annotations

import os
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .recording import LevelSeen, RecordedEvent, Row
from .sites import SITES, Nesting, Site

if TYPE_CHECKING:
    from .nodes import LeafState

MOST_ROWS = 400_000
_MOST_FAILURES = 5


class Logbook:
    """Holds numbers and places only: never a tensor, nor a node of a graph."""

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.events: list[RecordedEvent] = []
        self.deaths: list[tuple[int, int]] = []
        self.graphs = 0  # results of operations that had a graph
        self.probed: set[int] = set()
        self.backwards = 0
        self.steps = 0
        self.optimizers = 0
        self.failures: list[str] = []
        self._new_lock()
        if hasattr(os, "register_at_fork"):  # a loader's worker must not inherit it locked
            os.register_at_fork(after_in_child=self._new_lock)

    def _new_lock(self) -> None:
        # For whatever numbers things: `DataParallel` runs a forward pass on several threads.
        self.lock = threading.RLock()

    def add(self, row: Row) -> int:
        """Returns its number."""
        with self.lock:
            self.rows.append(row)
            return len(self.rows) - 1

    def event(self, kind: Any, site: Site, level: Nesting | None, **facts: Any) -> RecordedEvent:
        with self.lock:
            event = RecordedEvent(kind, len(self.rows), site.key, level, facts)
            self.events.append(event)
            self.backwards += kind == "backward"
        return event

    def note_failure(self, site: Site, error: BaseException) -> None:
        path, line = site.span[:2]
        message = f"{path}:{line}: {type(error).__name__}: {error}".splitlines()[0][:300]
        if len(self.failures) < _MOST_FAILURES and message not in self.failures:
            self.failures.append(message)

    def saved(self, leaves: Sequence[LeafState]) -> dict[str, Any]:
        """The parts of a `Recording` that are its own. Another thread may still be adding."""
        events, rows = list(self.events), list(self.rows)
        numbers: dict[Nesting | None, int | None] = {None: None}
        levels: list[LevelSeen] = []

        def number(level: Any) -> int | None:
            unnumbered, outer = [], level
            while outer not in numbers:
                unnumbered.append(outer)
                outer = outer.outer
            for one in reversed(unnumbered):
                numbers[one] = len(levels)
                levels.append(
                    LevelSeen(numbers[one.outer], one.kind, one.site.key, one.run, one.iteration)
                )
            return numbers[level]

        saved_rows = [(*row[:2], number(row.level), *row[3:]) for row in rows]
        saved_events = [event._replace(level=number(event.level)) for event in events]
        keys = {row.site for row in rows} | {event.site for event in events}
        saved_leaves = [leaf.seen(number) for leaf in leaves]
        keys.update(level.site for level in levels)
        keys.update(leaf.made_leaf_at or 0 for leaf in saved_leaves)
        keys.update(leaf.made[0] for leaf in saved_leaves if leaf.made)
        return {
            "sites": [(key, SITES[key].seen()) for key in keys],
            "leaves": saved_leaves,
            "levels": levels,
            "rows": saved_rows,
            "events": saved_events,
            "deaths": list(self.deaths),
            "probed": list(self.probed),
            "ran": [site.span for site in list(SITES.values()) if site.ran],
            "failures": self.failures,
            "optimizers": self.optimizers,
            "steps": self.steps,
        }
