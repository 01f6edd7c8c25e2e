"""How many iterations' graphs torch really kept alive at one time."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from itertools import accumulate

from ..core.faults import Span
from ..runtime.recorder.recording import INNER, LevelSeen, RecordedEvent, Recording


def graphs_alive(recording: Recording, loop: Span | None) -> dict[Span, int]:
    """For each site, the most iterations of `loop` whose nodes were alive as an iteration ended.

    None stands for the only loop that was recorded, as in a rehearsal.
    """
    spans = {key: Span(*span) for key, (span, *_) in recording["sites"]}
    levels = [LevelSeen(*level) for level in recording["levels"]]
    within = _iterations(levels, spans, loop)
    events = [RecordedEvent(*event) for event in recording["events"]]
    # The ends of iterations, as indices of events, by the first iteration that they count.
    ends: dict[int, list[int]] = defaultdict(list)
    for index, event in enumerate(events):
        if event.kind == "iteration" and loop in (None, spans[event.site]):
            ends[event.facts.get("since", 0)].append(index)
    if not ends:
        return {}
    rows_before, deaths = [event.rows for event in events], dict(recording["deaths"])
    lives: dict[tuple[Span, int], tuple[int, int]] = {}  # as a range of events
    for row, (kind, site, level, _, _, _, flags, _) in enumerate(recording["rows"]):
        if kind == "graph" and not flags & INNER and level in within:
            key = spans[site], within[level]
            birth, death = lives.get(key) or (bisect_right(rows_before, row), 0)
            lives[key] = birth, max(death, deaths.get(row, len(events)))
    most: dict[Span, int] = defaultdict(int)
    for since, times in ends.items():
        changes: dict[Span, list[int]] = defaultdict(([0] * (len(times) + 1)).copy)
        for (span, level), (birth, death) in lives.items():
            if levels[level].iteration >= since:
                changes[span][bisect_left(times, birth)] += 1
                changes[span][bisect_left(times, death)] -= 1
        for span, counts in changes.items():
            most[span] = max(most[span], *accumulate(counts))
    return {span: count for span, count in most.items() if count}


def _iterations(
    levels: list[LevelSeen], spans: dict[int, Span], loop: Span | None
) -> dict[int | None, int]:
    """For each level that lies in an iteration of `loop`, the level of that iteration."""
    repeated = {level.run for level in levels if level.iteration}
    within: dict[int | None, int] = {}
    for number, (outer, kind, site, run, _) in enumerate(levels):
        is_loop = run in repeated if kind == "driver" else kind not in ("call", "forward")
        if outer in within:
            within[number] = within[outer]
        elif is_loop and loop in (None, spans[site]):
            within[number] = number
    return within
