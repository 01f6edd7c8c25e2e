"""Running a loop for just enough turns to show what one turn leaves to the next."""

from __future__ import annotations

import ast
import itertools
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ...core.faults import Level, Span
from ..holders import snapshot
from ..libraries.collections import KEPT, LONGEST
from ..machine import Machine
from ..syntax import span_of
from ..values import MISSING, TURNS, Items, Map, Seq, Value

_DEAR_TURN = 20  # statements
_HEAVY_TURN = 2000
_MOST_INNER_RUNS = 60


def over(m: Machine, iterable: ast.expr) -> Items:
    value = m.evaluate(iterable)
    m.site = iterable
    return m.iterate(value)


class _Start(NamedTuple):
    """The machine's counters as a loop begins."""

    backwards: int
    periods: int
    training_loops: int
    budget: int
    grown: int
    activity: int


def turns(
    m: Machine, loop: ast.AST, items: Items, results: list[Seq | Map] | None = None
) -> Iterator[Value]:
    """Each item, with the machine inside that turn. The caller must exhaust or close it."""
    if m.scope.entry:  # a model's loops are none of the project's, and have no place of their own
        yield from itertools.islice(items.iterator, TURNS + 2 if items.open else KEPT)
        return
    scope, outer, enclosing = m.scope, m.stack, (m.turn_started, m.loop_needs_exit)
    span, run = span_of(loop, scope.module.path), m.tick()
    site = (span, *((level.span, level.turn) for level in outer if level.kind != "loop"))
    start = _Start(
        m.backwards, m.periods, len(m.training_loops), m.budget, len(m.grown), m.activity
    )
    # A generator must outlast the loop that consumes it.
    limit = TURNS + scope.is_generator if items.open or items.long else KEPT
    turn = 0
    try:
        while turn < limit:
            m.spend(1)
            if not scope.is_generator:
                m.stack = (*outer, Level("loop" if items.long else "sweep", span, run, turn))
            if items.long:
                m.turn_started, m.loop_needs_exit = m.clock, _needs_exit(m, loop)
            m.site = getattr(loop, "iter", loop)
            item = next(items.iterator, MISSING)
            if item is MISSING:
                break
            yield item
            turn += 1
            if scope.is_generator:
                continue
            if m.detailed and (items.long or m.backwards > start.backwards):
                snapshot(m)
            if turn == 1 and items.open and _is_idle(m, start, span):
                _repeat_growth(m, start)
                break
            if turn == 1:
                limit = _turns_needed(m, items, start, span, site in m.training_loops)
    finally:
        if not scope.is_generator:
            m.stack = outer
        m.turn_started, m.loop_needs_exit = enclosing
        if items.long and (turn > 2 or site in m.training_loops) and m.backwards > start.backwards:
            m.training_loops.append(site)
        if turn > 1:
            m.loops_with_graphs[span] = m.loops_with_graphs.get(span) or m.activity > start.activity
        if items.open or turn >= limit:
            for container in (*m.grown[start.grown :], *(results or ())):
                container.open = container.open or _filled(container)


def _is_idle(m: Machine, start: _Start, span: Span) -> bool:
    """The first turn was dear and touched no graph, and there is reason to think that none will."""
    if m.activity > start.activity or start.budget - m.budget < _DEAR_TURN:
        return False
    return not m.loops_with_graphs.get(span, m.grad_enabled)


def _repeat_growth(m: Machine, start: _Start) -> None:
    """Lists get the items of the turns that are not run, since a later loop may go over them."""
    grown = Counter(container for container in m.grown[start.grown :] if type(container) is Seq)
    for sequence, added in grown.items():
        room = min(sequence.limit or LONGEST, LONGEST) - len(sequence.items)
        sequence.items += (sequence.items[-added:] * (TURNS - 1))[: max(room, 0)]


def _turns_needed(m: Machine, items: Items, start: _Start, span: Span, ran_before: bool) -> int:
    """How many turns to run in all, judged by the first."""
    trains = m.backwards > start.backwards
    cost = start.budget - m.budget
    is_heavy = cost > _HEAVY_TURN
    if not (items.long or items.open or (trains and is_heavy)):
        return KEPT
    if len(m.training_loops) - start.training_loops > _MOST_INNER_RUNS:
        m.bounds_hit.add("loops are nested too deeply to repeat the outer ones")
        return 1
    # An inner loop, or an earlier run of this one, has shown what passes between steps.
    if len(m.training_loops) > start.training_loops or (trains and ran_before):
        return 2
    if m.is_thrifty and cost > _DEAR_TURN and span in m.loops_with_graphs:
        return 2
    return TURNS + (m.periods > start.periods and not is_heavy)


def _needs_exit(m: Machine, loop: ast.AST) -> bool:
    iterable = getattr(loop, "iter", None)
    is_endless = isinstance(iterable, ast.Call) and m.name_of(iterable).endswith("count")
    return is_endless or isinstance(loop, ast.While)


def _filled(container: Seq | Map) -> bool:
    if isinstance(container, Seq):
        return bool(container.items)
    return any(not isinstance(key, str) for key in container.entries)
