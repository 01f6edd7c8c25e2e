"""Drawing a graph's life as an SVG time line: a row as it is, and one for each repair that ran."""

from __future__ import annotations

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from ...core.faults import Span
from ...core.findings import Finding, Repair
from .. import wording
from ..outcome import Outcome, in_a_file
from .life import FIRST, SECOND, SETUP, Event, in_a_loop, life_after, life_before
from .markup import tag

_WIDTH, _LEFT, _HEAD, _ROW = 1000, 84, 26, 74
_PHASES = {SETUP: "before the loop", FIRST: "one iteration", SECOND: "the next iteration"}
_STATE_AFTER = {"build": "alive", "cut": "value", "keep": "", "end": ""}
Bounds = dict[int, tuple[float, float]]


def picture(outcome: Outcome, finding: Finding) -> Element:
    rows = {"as it is": life_before(finding.fault)}
    repairs = {f"choice {number}": one for number, one in enumerate(finding.choices, 1)}
    for name, repair in ({"repaired": finding.repair} if finding.repair else repairs).items():
        if course := repair.evidence.course:
            rows[name] = life_after(finding.fault, course, _patched_at(outcome, repair))
    bounds = _bounds(list(rows.values()))
    height = _HEAD + _ROW * len(rows)
    story = "; ".join(f"{name}: {', '.join(e.label for e in row)}" for name, row in rows.items())
    svg = tag("svg", "life", viewBox=f"0 0 {_WIDTH} {height}", role="img", aria_label=story)
    for phase, (left, right) in bounds.items():
        name = _PHASES[phase] if in_a_loop(finding.fault) else "one pass"
        svg.append(tag("rect", "phase", x=left + 2, y=0, width=right - left - 4, height=height))
        svg.append(tag("text", "phase-name", name, x=(left + right) / 2, y=17))
    for index, (name, events) in enumerate(rows.items()):
        y = _HEAD + _ROW * index + 38
        xs = _positions(events, bounds)
        svg.append(tag("text", "row-name", name, x=0, y=y + 4))
        for phase, (left, right) in bounds.items():
            if index == 0 and phase > events[-1].phase:
                svg.append(tag("text", "where", "never reached", x=(left + right) / 2, y=y + 4))
        svg.extend(_bars(events, xs, y))
        svg.extend(_marker(outcome, event, x, y) for event, x in zip(events, xs, strict=True))
    return svg


def _patched_at(outcome: Outcome, repair: Repair) -> Span:
    # The last edit is the one nearest the reuse; earlier ones prepare it or drop a retain_graph.
    edit = next((edit for edit in reversed(repair.edits) if edit.text), repair.edits[-1])
    source = outcome.project.source(edit.path)
    position = source.position(edit.start)
    return Span(edit.path, *position, *position)


def _bounds(rows: list[list[Event]]) -> Bounds:
    """Each phase gets room in step with the most events that a row has in it."""
    phases = sorted({event.phase for row in rows for event in row})
    sizes = [max(2, *(sum(e.phase == phase for e in row) for row in rows)) for phase in phases]
    bounds, left = {}, float(_LEFT)
    for phase, size in zip(phases, sizes, strict=True):
        right = round(left + (_WIDTH - _LEFT) * size / sum(sizes), 1)
        bounds[phase], left = (left, right), right
    return bounds


def _positions(events: list[Event], bounds: Bounds) -> list[float]:
    xs = []
    for phase, (left, right) in bounds.items():
        number = sum(event.phase == phase for event in events)
        xs += [round(left + (right - left) * (i + 0.5) / number, 1) for i in range(number)]
    return xs


def _bars(events: list[Event], xs: list[float], y: int) -> Iterator[Element]:
    state, held = "", 0
    for event, x, following in zip(events, xs, [*xs[1:], _WIDTH - 8], strict=True):
        if event.change == "keep":
            level = y + 8 * (1 - held)  # the older graph runs on beneath the next
            yield tag("line", "bar held", x1=x, x2=_WIDTH - 8, y1=level, y2=level)
            held += 1
        if event.change == "spend" and state == "alive":
            state = "spent"
        state = _STATE_AFTER.get(event.change, state)
        if state:
            yield tag("line", f"bar {state}", x1=x, x2=following, y1=y, y2=y)


def _marker(outcome: Outcome, event: Event, x: float, y: int) -> Element:
    marker = tag(
        "g",
        f"event {event.tone}",
        tag("circle", "", cx=x, cy=y, r=7),
        tag("text", "label", event.label, x=x, y=y - 16),
    )
    if event.span and in_a_file(event.span):
        at = outcome.region(event.span)
        where = f"line {at.line}" if at.cell is None else f"cell {at.cell}:{at.line}"
        code = outcome.line_at(event.span).strip()
        marker.append(tag("text", "where", where, x=x, y=y + 25))
        marker.append(tag("title", "", f"{wording.place(at.path, at.cell, at.line)}\n{code}"))
    return marker
