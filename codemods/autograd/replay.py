"""Autograd's bookkeeping, replayed over a trace, which it does not change."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from .graph import ancestors, by_time, run_by
from .ledger import Ledger
from .refusals import Refusal, refusals
from .storage import Versions
from .trace import Backward, Error, Node, Step, Trace, Weights, Write, Zero, may_both_happen


@dataclass(eq=False)
class Pass:
    """One backward, with what it met."""

    event: Backward
    nodes: list[Node]  # all that it may run, oldest first
    sure: list[Node]  # all that it is sure to run
    freed: dict[Node, Backward] = field(default_factory=dict)  # with the backward that freed each
    # The nodes with a saved tensor that has been written since. A silent write raises nothing,
    # and gives a wrong gradient.
    spoilt: dict[Node, Write] = field(default_factory=dict)

    @cached_property
    def reached(self) -> set[Weights]:
        return {weights for node in self.nodes for weights in node.weights}

    @property
    def error(self) -> Error | None:
        """What torch raises at the first node that fails. It runs the newest first."""
        failing = [*self.freed, *(node for node, write in self.spoilt.items() if not write.silent)]
        if not failing:
            return None
        return "freed" if max(failing, key=by_time) in self.freed else "spoilt"


class Replay:
    """It goes on past an error, as if that backward had run."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.passes: list[Pass] = []
        self.versions = Versions(trace.writes)
        self.ledger = Ledger()
        self.freed_by: dict[Node, Backward] = {}
        self.compiled = _compiled(trace)
        for event in trace.events:
            if isinstance(event, Backward):
                self.passes.append(self._backward(event))
            elif isinstance(event, Step):
                self._step(event)
            elif isinstance(event, Zero):
                self.ledger.clear(event)

    @cached_property
    def refusals(self) -> list[Refusal]:
        return refusals(self.trace, self.versions)

    @cached_property
    def children(self) -> dict[Node, list[Node]]:
        children: dict[Node, list[Node]] = defaultdict(list)
        for node in self.trace.nodes:
            for parent in node.parents:
                children[parent].append(node)
        return children

    def _backward(self, event: Backward) -> Pass:
        nodes = run_by(event)
        among = set(nodes)
        current = Pass(event, nodes, ancestors(event.roots, lambda n: n.sure and n in among))
        # What torch did outranks the model, which cannot see into hooks or compiled code.
        may_raise = event.observed != "passed"
        for node in current.sure:
            fused = self.compiled.get(node)
            if not (node.saves or fused):
                continue
            freer = self.freed_by.get(node)
            if freer and may_raise and may_both_happen(freer, event):
                current.freed[node] = freer
            write = self.versions.spoiler(node.saved, event)
            if write and (may_raise or write.silent):
                current.spoilt[node] = write
            if not event.retain:
                self.freed_by.setdefault(node, event)
        # One node in torch's graph: a backward through any part of it frees the whole.
        calls = {id(fused): fused for node in current.sure if (fused := self.compiled.get(node))}
        for fused in () if event.retain else calls.values():
            for node in fused:
                self.freed_by.setdefault(node, event)
        if event.fills_grad:
            self.ledger.accumulate(event, (w for w in current.reached if _receives(w, event)))
        return current

    def _step(self, step: Step) -> None:
        with_gradient = self.ledger.use(step) if step.uses_gradient else []
        for weights in step.optimizer.weights if step.by_hand else with_gradient:
            write = Write(step.time, step.place, weights.storage, step.silent, step.guesses, step)
            self.versions.add(write)


def _compiled(trace: Trace) -> dict[Node, list[Node]]:
    """The operations that compiled code ran, each with all that are one node with it, if any."""
    found: dict[Node, list[Node]] = {}
    for call in trace.compiled:
        start, end = (bisect_left(trace.nodes, time, key=by_time) for time in call[:2])
        nodes = [node for node in trace.nodes[start:end] if node.op not in ("pass", "view", "cut")]
        found.update(dict.fromkeys(nodes, nodes if call.is_one_node else []))
    return found


def _receives(weights: Weights, backward: Backward) -> bool:
    """A leaf that a backward reaches gets a gradient if it is asked for, and still requires one."""
    inputs = backward.inputs
    is_asked_for = inputs is None or any(
        isinstance(goal, Weights) and (weights.within(goal) or goal.within(weights))
        for goal in inputs
    )
    return is_asked_for and weights.requires_grad_at(backward.time)
