"""Which rows of a recording compiled code made."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

from ..runtime.recorder.recording import RecordedEvent, Row


def compiled_rows(events: Sequence[RecordedEvent], rows: Sequence[Row]) -> Iterator[range]:
    """Those of each outermost call. A backward or a step within one divides it."""
    calls: list[tuple[int, int]] = []
    for event in events:
        if event.kind == "compiled":
            first, end = event.facts["first"], event.rows
            # What a library's code built is read once the project has the result.
            while end < len(rows) and rows[end][:3] == ("graph", event.site, event.level):
                end += 1
            while calls and calls[-1][0] >= first:
                calls.pop()
            calls.append((first, end))
    breaks = [event.rows for event in events if event.kind in ("backward", "step")]
    for first, end in calls:
        inner = (row for row in breaks if first < row < end)
        yield from (range(*bounds) for bounds in pairwise((first, *inner, end)))
