"""What the patched run did around the fault, as a short story that a report can draw."""

from __future__ import annotations

from collections.abc import Iterator

from ...core.faults import Leak, Reuse, Severed, Span, overlaps
from ...core.findings import Happening, Landmark, Moment
from ...files.shifts import shift_span
from ...live.history import History
from .comparison import Comparison, fewer, leaks

_MOST_BACKWARDS = 3  # of one iteration


def course_of(runs: Comparison) -> tuple[Moment, ...]:
    """Two iterations, or as many as ran. Only for runs that passed the checks."""
    if isinstance(runs.fault, Leak):
        return tuple(_leak_course(runs))
    rounds = _rounds(runs.after)
    first = next(number for number, one in enumerate(rounds) if runs.faulty[0] in one)
    comes_back = isinstance(runs.fault, Reuse) and runs.fault.route != "shared"
    start = max(first - comes_back, 0)
    return tuple(
        moment
        for iteration, backwards in enumerate(rounds[start : start + 2])
        for index in _involved(runs, backwards)
        for moment in _around(runs, index, iteration)
    )


def _leak_course(runs: Comparison) -> Iterator[Moment]:
    trial = runs.trial
    leaked = leaks(trial, runs.before)
    moved = [shift_span(site, trial.edits, trial.before, trial.after) for site in leaked]
    held = [n for site, n in runs.after.alive.items() if any(overlaps(site, s) for s in moved)]
    for iteration in range(2):  # both runs made at least these, or the first had shown no leak
        if held:
            yield Moment(iteration, "built", "built")
        yield Moment(iteration, "released" if held else "none kept", "patch")


def _rounds(history: History) -> list[list[int]]:
    """The backwards by iteration: one ends when a backward's line comes round again."""
    rounds: list[dict[Span, int]] = []
    for index, backward in enumerate(history.backwards):
        if not rounds or backward.site in rounds[-1]:
            rounds.append({})
        rounds[-1][backward.site] = index
    return [list(one.values()) for one in rounds]


def _involved(runs: Comparison, backwards: list[int]) -> list[int]:
    named = [k for k in backwards if _landmark(runs, runs.after.backwards[k].site)]
    return (named or backwards)[:_MOST_BACKWARDS]


def _around(runs: Comparison, index: int, iteration: int) -> Iterator[Moment]:
    before, after = runs.before, runs.after
    backward = after.backwards[index]
    was = before.backwards[index] if index in runs.paired else None
    is_rebuilt = any(
        span.path == site.path and span[1:3] <= site[1:3] < span[3:5]
        for site in backward.through
        for span in runs.patched
    )
    leaves = (after.trained[index] or None) if isinstance(runs.fault, Severed) else None
    old, new = (before.all_routes(index, leaves) if was else 0), after.all_routes(index, leaves)
    if is_rebuilt:
        yield Moment(iteration, "rebuilt", "patch")
    elif was and fewer(new, old):
        yield Moment(iteration, "cut", "patch")
    if not (is_rebuilt or backward.met):
        is_known = any(
            overlaps(runs.in_original(s), runs.fault.built.span) for s in backward.through
        )
        yield Moment(iteration, "built", "built" if is_known else None)
    if was and not is_rebuilt and fewer(old, new):
        yield Moment(iteration, "joined", "patch")
    if backward.retains and was and not was.retains:
        yield Moment(iteration, "retained", "patch")
    else:
        what: Happening = "retained" if backward.retains else "backward"
        yield Moment(iteration, what, _landmark(runs, backward.site))
    if steps := [step for step in after.steps if step.after == index + 1 and step.fed]:
        named = (_landmark(runs, step.site) for step in steps)
        yield Moment(iteration, "stepped", next(filter(None, named), None))


def _landmark(runs: Comparison, site: Span) -> Landmark | None:
    """Which of the fault's places a backward or step of the patched run is at."""
    span = runs.in_original(site)
    names: tuple[Landmark, ...] = ("backward", "expiry", "step")
    places = ((name, getattr(runs.fault, name, None)) for name in names)
    return next((name for name, place in places if place and overlaps(span, place.span)), None)
