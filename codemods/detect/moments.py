"""How two moments of a run lie to each other, by their loops and calls."""

from __future__ import annotations

from ..core.faults import Stack, shared_depth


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
