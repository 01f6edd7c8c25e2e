"""How two moments of a run lie to each other, by their loops and calls."""

from __future__ import annotations

from ..core.faults import Place, Stack, shared_depth


def parting_loop(earlier: Stack, later: Stack) -> int | None:
    """The level of the loop that has these moments in different iterations, if there is one."""
    depth = shared_depth(earlier, later)
    if depth < len(earlier) and depth < len(later) and earlier[depth].run == later[depth].run:
        return depth
    return None


def call_depth(part: Place, whole: Place) -> int | None:
    """The level at which `part` is written within `whole`, or within a call that leads to it."""
    depth = len(part.stack)
    is_on_the_way = part.site[1:] == whole.site[1 : depth + 1]
    return depth if is_on_the_way and whole.at(depth).contains(part.span) else None


def call_distance(first: Stack, second: Stack) -> int:
    """How many calls and returns lie between the functions of two moments."""
    depth = shared_depth(first, second)
    first_calls = [level.span for level in first[depth:] if not level.is_loop]
    second_calls = [level.span for level in second[depth:] if not level.is_loop]
    # Two iterations of a loop make the same calls, and are in the same function.
    while first_calls and second_calls and first_calls[0] == second_calls[0]:
        del first_calls[0], second_calls[0]
    return len(first_calls) + len(second_calls)
