"""A graph's life over two iterations as a list of events, as it is and as the repair ran."""

from __future__ import annotations

from typing import Literal, NamedTuple

from ...core.faults import (
    Export,
    Fault,
    Leak,
    Lingering,
    Lost,
    Overwrite,
    Place,
    Reuse,
    Severed,
    Span,
)
from ...core.findings import Happening, Moment
from ...core.gradient_faults import WrongGradient

# What an event does to the graph that the picture follows.
Change = Literal[
    "build",
    "spend",  # freed by a backward, or outdated by a step
    "cut",  # the value goes on without it
    "keep",  # it is held for good
    "end",
    "none",
]
Tone = Literal["plain", "fault", "repair"]
SETUP, FIRST, SECOND = 0, 1, 2
_MOST_EVENTS = 10  # whose labels fit in a row
_CHANGES: dict[Happening, Change] = {
    "built": "build",
    "rebuilt": "build",
    "cut": "cut",
    "backward": "end",
    "released": "end",
}


class Event(NamedTuple):
    phase: int
    label: str
    change: Change
    span: Span | None
    tone: Tone = "plain"


def life_before(fault: Fault) -> list[Event]:
    built, used, backward = fault.built.span, fault.used.span, _span(fault.backward)
    if isinstance(fault, Leak):
        kept = "summed" if fault.route == "summed" else "kept"
        return _each_iteration(
            fault, Event(FIRST, "built", "build", built), Event(FIRST, kept, "keep", used, "fault")
        )
    if isinstance(fault, Severed):
        return _each_iteration(
            fault,
            Event(FIRST, "built", "build", None),
            Event(FIRST, "cut", "cut", built, "fault"),
            Event(FIRST, "no gradient", "end", backward, "fault"),
        )
    if isinstance(fault, Overwrite):
        written = Event(FIRST, "overwritten", "spend", used, "fault")
        ending = "wrong gradient" if fault.kind == "silent" else "raises"
        last = Event(FIRST, ending, "end", backward or used, "fault")
        return [Event(FIRST, "built", "build", built), written, last]
    if isinstance(fault, Lost):
        ending = "raises" if fault.raises else "never stepped"
        last = Event(FIRST, ending, "end", _span(fault.optimizer or fault.loss), "fault")
        return [
            Event(FIRST, "built", "build", built),
            Event(FIRST, "lost", "cut", used, "fault"),
            last,
        ]
    if isinstance(fault, Export):
        return [Event(FIRST, "built", "build", built), Event(FIRST, "raises", "end", used, "fault")]
    if isinstance(fault, WrongGradient):
        step = Event(FIRST, "wrong gradient", "none", fault.step.span, "fault")
        filled = Event(FIRST, "backward", "end", built)
        return _each_iteration(fault, Event(FIRST, "built", "build", None), filled, step)
    assert isinstance(fault, Reuse)
    again = _phase_of_reuse(fault)
    ending = "stale loss" if fault.kind == "stale" else "raises"
    events = [
        *_first_use(fault),
        Event(again, "reused", "none", used, "fault"),
        Event(again, ending, "end", backward, "fault"),
    ]
    # A crash in the first iteration leaves no second.
    return _each_iteration(fault, *events) if again == FIRST and fault.kind == "stale" else events


def life_after(fault: Fault, course: tuple[Moment, ...], patch: Span) -> list[Event]:
    """What the run of the patched program showed."""
    events: list[Event] = []
    is_set_up = (
        isinstance(fault, Reuse) and fault.route == "reused" and _precedes(patch, fault.loop)
    )
    for iteration, what, where in course:
        if iteration and (len(course) > _MOST_EVENTS or not in_a_loop(fault)):
            break
        span = patch if where == "patch" else _span(getattr(fault, where) if where else None)
        tone: Tone = "repair" if where == "patch" else "plain"
        phase = SETUP if is_set_up and what == "cut" else FIRST + iteration
        if phase != SETUP or not events:
            events.append(Event(phase, what, _CHANGES.get(what, "none"), span, tone))
    return events


def _precedes(span: Span, loop: Span | None) -> bool:
    return loop is not None and span.path == loop.path and span.line < loop.line


def _first_use(fault: Reuse) -> list[Event]:
    once = fault.route == "reused"
    events = [Event(SETUP if once else FIRST, "built", "build", fault.built.span)]
    if once:
        events.append(Event(FIRST, "used", "none", fault.used.span))
    if fault.kind != "freed":
        return [*events, Event(FIRST, "stepped", "spend", fault.expiry.span)]
    events.append(Event(FIRST, "freed", "spend", fault.expiry.span))
    if fault.step and (fault.stepped_between or fault.route != "shared"):
        events.append(Event(FIRST, "stepped", "spend", fault.step.span))
    return events


def _phase_of_reuse(fault: Reuse) -> int:
    return FIRST if fault.route == "shared" else SECOND


def _each_iteration(fault: Fault, *events: Event) -> list[Event]:
    phases = (FIRST, SECOND) if in_a_loop(fault) else (FIRST,)
    return [event._replace(phase=phase) for phase in phases for event in events]


def in_a_loop(fault: Fault) -> bool:
    if isinstance(fault, Lingering) and fault.route != "shared":
        return True
    return fault.loop is not None or any(level.kind == "loop" for level in fault.used.stack)


def _span(place: Place | None) -> Span | None:
    return place.span if place else None
