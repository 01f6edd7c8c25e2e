"""How long torch really kept graphs: the last word on whether they pile up."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from itertools import accumulate
from math import inf

from ..autograd.trace import Node
from ..core.faults import Level, Span
from .tracing import Traced

Lives = dict[Span, dict[Level, list[Node]]]


def built_in(traced: Traced, loop: Span) -> Lives:
    """The results of each site, by the turn of the loop that built them."""
    lives: Lives = defaultdict(lambda: defaultdict(list))
    turns: dict[int, Level | None] = {}
    for node in traced.watched:
        if id(node.stack) not in turns:
            own = (level for level in node.stack if level.is_loop and level.span == loop)
            turns[id(node.stack)] = next(own, None)
        if turn := turns[id(node.stack)]:
            lives[node.span][turn].append(node)
    return lives


def piles(traced: Traced, loop: Span) -> dict[Span, int]:
    """For each site, the most turns whose graphs were alive together as a turn ended."""
    ends = [time for time, turn in traced.turn_ends if turn.span == loop]
    most = {}
    for site, turns in built_in(traced, loop).items():
        changes = [0] * (len(ends) + 1)
        for nodes in turns.values():
            death = max(traced.deaths.get(node, inf) for node in nodes)
            changes[bisect_left(ends, nodes[0].time)] += 1
            changes[bisect_left(ends, death)] -= 1
        most[site] = max(accumulate(changes))
    return most
