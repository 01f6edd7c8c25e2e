"""How long torch really kept graphs: the last word on whether they pile up."""

from __future__ import annotations

from collections import defaultdict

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
