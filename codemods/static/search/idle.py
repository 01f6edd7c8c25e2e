"""Skipping functions that keep a run busy and never touch a graph, such as configuration."""

from __future__ import annotations

import math
from collections.abc import Iterable

from ..abstract_values import Closure, Instance, Seq, Value, opaques_in

# Statements. A cheap function may be the one that empties a buffer, so it always runs.
_COSTLY = 50
_ENOUGH = 500


def is_idle(function: Closure, grad_enabled: bool, arguments: Iterable[Value]) -> bool:
    """Its calls so far have cost much and shown nothing, and this one is handed no graph."""
    return function.idle_cost[grad_enabled] > _ENOUGH and not any(
        one.cell.leaf or (grad_enabled and one.cell.node and one.cell.node.live)
        for value in arguments
        for one in opaques_in(value)
    )


def note_call(
    function: Closure, grad_enabled: bool, result: Value, statements: int, was_active: bool
) -> None:
    results = result.items if type(result) is Seq else [result]
    if was_active or Instance in map(type, results) or function.name in ("__init__", "forward"):
        function.idle_cost[grad_enabled] = -math.inf
    elif statements > _COSTLY:
        function.idle_cost[grad_enabled] += statements
