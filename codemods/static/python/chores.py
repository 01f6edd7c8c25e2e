"""Functions that keep a run busy and never touch a graph, such as logging and configuration."""

from __future__ import annotations

import math

from ..machine import Machine
from ..values import Function, Instance, Keywords, Seq, Value, opaques_in

# Statements. A cheap function may be the one that empties a buffer, so it always runs.
_DEAR_CALL = 50
_ENOUGH = 500


def is_chore(m: Machine, function: Function, args: list[Value], kwargs: Keywords) -> bool:
    """Its calls so far have cost much and shown nothing, and this one is handed no graph."""
    return function.idle_cost[m.grad_enabled] > _ENOUGH and not any(
        one.cell.leaf or (m.grad_enabled and one.cell.node and one.cell.node.live)
        for value in (*args, *kwargs.values())
        for one in opaques_in(value)
    )


def note_call(m: Machine, function: Function, result: Value, budget: int, activity: int) -> None:
    """`budget` and `activity` are the machine's as the call began."""
    results = result.items if type(result) is Seq else [result]
    is_needed = m.activity > activity or Instance in map(type, results)
    if is_needed or getattr(function.node, "name", "") in ("__init__", "forward"):
        function.idle_cost[m.grad_enabled] = -math.inf
    elif budget - m.budget > _DEAR_CALL:
        function.idle_cost[m.grad_enabled] += budget - m.budget
