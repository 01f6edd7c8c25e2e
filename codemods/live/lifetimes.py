"""How long torch really kept graphs: the last word on whether they leak."""

from __future__ import annotations

from collections import defaultdict

from ..autograd.trace import Node
from ..core.faults import Level, Span
from .tracing import Traced

Lives = dict[Span, dict[Level, list[Node]]]


def built_in(traced: Traced, loop: Span) -> Lives:
    """The results of each site, by the iteration of the loop that built them."""
    lives: Lives = defaultdict(lambda: defaultdict(list))
    iterations: dict[int, Level | None] = {}
    for node in traced.watched:
        if id(node.stack) not in iterations:
            own = (level for level in node.stack if level.is_loop and level.span == loop)
            iterations[id(node.stack)] = next(own, None)
        if iteration := iterations[id(node.stack)]:
            lives[node.span][iteration].append(node)
    return lives
