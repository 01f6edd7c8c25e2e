"""Ways to walk a graph of nodes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from operator import attrgetter

from ..autograd.trace import Node
from ..core.faults import Stack, shared_depth

by_time = attrgetter("time")

_TERM_OPS = ("pass", "add", "subtract", "view", "reduce", "copy")


def ancestors(
    roots: Iterable[Node], admit: Callable[[Node], object] = lambda _: True
) -> list[Node]:
    """The roots and all that they come from, through admitted nodes only, oldest first."""
    seen = {root for root in roots if admit(root)}
    pending = list(seen)
    while pending:
        for parent in pending.pop().parents:
            if parent not in seen and admit(parent):
                seen.add(parent)
                pending.append(parent)
    return sorted(seen, key=by_time)


def leading_to(nodes: Iterable[Node], is_goal: Callable[[Node], object]) -> set[Node]:
    """Those of `nodes` (oldest first) that are a goal or come from one, by way of each other."""
    found: set[Node] = set()
    for node in nodes:
        if is_goal(node) or not found.isdisjoint(node.parents):
            found.add(node)
    return found


def is_linear(node: Node) -> bool:
    """It only adds up, scales or rearranges its operands."""
    if node.op == "multiply":
        return sum(parent.live for parent in node.parents) + len(node.weights) <= 1
    return node.op in _TERM_OPS


def summands(roots: Iterable[Node]) -> list[Node]:
    """The nodes of a loss down to its terms: the first ones that do more than add and scale."""
    linear = ancestors(roots, is_linear)
    below = {parent for node in linear for parent in node.parents}
    return sorted({*roots, *linear, *below}, key=by_time)


def parting_loop(earlier: Stack, later: Stack) -> int | None:
    """The level of the loop in two different turns of which these moments lie, if there is one."""
    depth = shared_depth(earlier, later)
    if depth < len(earlier) and depth < len(later) and earlier[depth].run == later[depth].run:
        return depth
    return None


def call_distance(first: Stack, second: Stack) -> int:
    """How many calls and returns lie between the functions of two moments."""
    depth = shared_depth(first, second)
    first_calls = [level.span for level in first[depth:] if not level.is_loop]
    second_calls = [level.span for level in second[depth:] if not level.is_loop]
    # Two turns of a loop make the same calls, and are in the same function.
    while first_calls and second_calls and first_calls[0] == second_calls[0]:
        del first_calls[0], second_calls[0]
    return len(first_calls) + len(second_calls)
