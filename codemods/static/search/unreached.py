"""Code that no run has reached may be just what a pile of graphs is waiting for."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from ...autograd.trace import Backward
from ...core.faults import Fault, Leak
from ..ast_facts import BACKWARD_NAMES, called_name, own_nodes, span_of
from ..machine import Machine


def awaits_a_backward(fault: Fault, runs: Sequence[Machine], trainers: frozenset[str]) -> bool:
    """Nothing sent these graphs backward, but their loop has a backward that never ran."""
    if not (isinstance(fault, Leak) and fault.never_sent and fault.loop.is_in_file):
        return False
    path = fault.loop.path
    sent = {
        span
        for m in runs
        for event in m.writer.trace.events
        if isinstance(event, Backward)
        for span in event.place.spans
    }
    entered = {name for m in runs for _, _, name in m.seen.called}
    loops = (
        node
        for node in ast.walk(runs[0].project.source(path).tree)
        if isinstance(node, ast.For | ast.While) and span_of(node, path) == fault.loop
    )
    calls = [node for node in own_nodes(loops) if isinstance(node, ast.Call)]
    senders = [call for call in calls if called_name(call) in BACKWARD_NAMES | (trainers - entered)]
    return bool(senders) and sent.isdisjoint(span_of(call, path) for call in senders)
