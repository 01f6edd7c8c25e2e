"""Autograd's bookkeeping, replayed over a trace: what each backward reaches, frees and trains."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from ..autograd.trace import Backward, Node, Optimizer, Step, Trace, Weights, Zero
from ..core.faults import Span
from .liveness import settle
from .owners import guess_owners
from .walks import ancestors, leading_to

_LOOK_AHEAD = 2000  # events between a backward and its step
_ALIASES = ("pass", "view")


@dataclass(slots=True)
class Spending:
    """Why a backward may no longer pass through a node."""

    freed_by: Pass | None = None
    step: Step | None = None
    raises: bool = True

    @property
    def last(self) -> Backward | Step:
        if self.freed_by and (self.step is None or self.freed_by.event.time > self.step.time):
            return self.freed_by.event
        assert self.step
        return self.step


@dataclass(eq=False)
class Pass:
    """One backward, with what it met."""

    event: Backward
    nodes: list[Node]  # all that it may reach, oldest first
    sure: list[Node]  # all that it is sure to reach
    spent: dict[Node, Spending] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)  # the first steps after it
    learners: set[Weights] = field(default_factory=set)  # reached or not
    since: int = -1  # when its learners were last stepped

    @cached_property
    def past(self) -> list[Node]:
        """All that its loss comes from, through cuts too."""
        return ancestors(self.event.roots)

    @cached_property
    def reached(self) -> set[Weights]:
        return {weights for node in self.nodes for weights in node.weights}

    def trains(self, node: Node) -> bool:
        return not self.learners.isdisjoint(node.weights)


class Replay:
    def __init__(self, trace: Trace) -> None:
        settle(trace)
        guess_owners(trace)
        self.trace = trace
        self.passes: list[Pass] = []
        self.visits: dict[Node, list[Pass]] = defaultdict(list)
        self.before_step: dict[Step, list[Pass]] = defaultdict(list)  # whose first step it is
        self._freed: dict[Node, Pass] = {}
        self._steps: dict[Weights, list[Step]] = defaultdict(list)
        self._optimizers = {e.optimizer for e in trace.events if isinstance(e, Step)}
        self._run()

    @cached_property
    def children(self) -> dict[Node, list[Node]]:
        children: dict[Node, list[Node]] = defaultdict(list)
        for node in self.trace.nodes:
            for parent in node.parents:
                children[parent].append(node)
        return children

    @cached_property
    def at(self) -> dict[Span, list[Node]]:
        at: dict[Span, list[Node]] = defaultdict(list)
        for node in self.trace.nodes:
            at[node.span].append(node)
        return at

    @cached_property
    def stepping_loops(self) -> set[int]:
        """The runs of loops in which one optimizer steps again and again, whatever they go over."""
        turns: dict[tuple[int, Optimizer], set[int]] = defaultdict(set)
        for event in self.trace.events:
            if isinstance(event, Step) and not event.by_hand:
                for level in event.place.stack:
                    turns[level.run, event.optimizer].add(level.turn)
        return {run for (run, _), seen in turns.items() if len(seen) > 2}

    def descendants(self, nodes: list[Node]) -> set[Node]:
        """All that is computed from these nodes, up to and including the first cuts."""
        found, pending = set(nodes), list(nodes)
        while pending:
            for child in self.children.get(pending.pop(), ()):
                if child not in found:
                    found.add(child)
                    if child.op != "cut":
                        pending.append(child)
        return found

    def _run(self) -> None:
        with_grad: set[Weights] = set()
        starts: list[int] = []
        for index, event in enumerate(self.trace.events):
            if isinstance(event, Backward):
                current = self._backward(event)
                starts.append(index)
                if event.fills_grad:
                    with_grad |= current.reached
            elif isinstance(event, Step):
                changed = event.optimizer.weights if event.by_hand else with_grad
                for weights in changed:
                    if event.optimizer.covers(weights) and (event.checked or _learns(event)):
                        self._steps[weights].append(event)
            elif isinstance(event, Zero):
                with_grad = {w for w in with_grad if not event.optimizer.covers(w)}
        settled: dict[object, Pass] = {}
        for current, index in zip(self.passes, starts, strict=True):
            site = (current.event.place.span, *(level.span for level in current.event.place.stack))
            self._find_learners(current, index, settled.get(site))
            if current.steps:
                settled[site] = current
        last_step: dict[Optimizer, int] = {}
        by_event = {current.event: current for current in self.passes}
        for event in self.trace.events:
            if isinstance(event, Step):
                last_step[event.optimizer] = event.time
            elif isinstance(event, Backward):
                current = by_event[event]
                current.since = max(
                    (last_step.get(s.optimizer, -1) for s in current.steps), default=-1
                )
        for current in self.passes:
            if current.steps:
                self.before_step[current.steps[0]].append(current)
        for current in self.passes:
            if current.steps:
                _narrow_to_phase(current, self.before_step[current.steps[0]])

    def _backward(self, event: Backward) -> Pass:
        nodes = ancestors(event.roots, lambda node: node.live)
        if event.inputs is not None:
            nodes = _leading_to_inputs(nodes, event.inputs)
        among = set(nodes)
        current = Pass(event, nodes, ancestors(event.roots, lambda n: n.sure and n in among))
        for node in current.sure:
            if spending := self._spending(node, event):
                current.spent[node] = spending
            if node.saves and not event.retain:
                self._freed.setdefault(node, current)
        for node in nodes:
            self.visits[node].append(current)
        self.passes.append(current)
        return current

    def _spending(self, node: Node, event: Backward) -> Spending | None:
        freed_by = self._freed.get(node)
        if freed_by and not _compatible(freed_by.event, event):
            freed_by = None
        step = None
        if node.op not in _ALIASES:
            for weights in _weights_read_by(node):
                steps = self._steps.get(weights)
                if steps and steps[-1].time > node.time and _compatible(steps[-1], event):
                    step = steps[-1] if step is None or steps[-1].time > step.time else step
        if freed_by or step:
            return Spending(freed_by, step, bool(freed_by or (step and step.checked and node.pins)))
        return None

    def _find_learners(self, current: Pass, index: int, earlier_turn: Pass | None) -> None:
        event = current.event
        candidates = {weights for node in current.past for weights in node.weights}
        if not event.fills_grad:
            inputs = event.inputs
            current.learners = candidates if inputs is None else candidates & set(inputs)
            return
        zeroed: set[Weights] = set()
        events = self.trace.events
        for later in map(
            events.__getitem__, range(index + 1, min(len(events), index + _LOOK_AHEAD))
        ):
            if isinstance(later, Step) and _learns(later):
                current.steps.append(later)
                current.learners.update(filter(later.optimizer.touches, candidates - zeroed))
            elif isinstance(later, Zero):
                zeroed.update(filter(later.optimizer.covers, candidates))
            elif isinstance(later, Backward) and later.fills_grad and current.steps:
                break
        if earlier_turn and not current.steps:
            current.learners = set(earlier_turn.learners)
        elif not current.steps and not any(w.grad_read for w in current.reached):
            current.learners = set(current.reached)
        if any(
            not (s.optimizer.weights and (s.optimizer.complete or s.optimizer.guessed))
            for s in current.steps
        ):
            current.learners |= current.reached
        current.learners.update(
            weights
            for weights in current.reached
            if weights.grad_read
            and not any(o.covers(weights) and o.name for o in self._optimizers if current.steps)
        )


def _narrow_to_phase(current: Pass, together: list[Pass]) -> None:
    """A network that is unfrozen for one of several backwards is that backward's learner."""
    own = {w for w in current.learners & current.reached if w.thawed}
    if own and any(own.isdisjoint(other.reached) for other in together):
        optimizers = [s.optimizer for s in current.steps if any(map(s.optimizer.touches, own))]
        current.learners = {w for w in current.learners if any(o.touches(w) for o in optimizers)}


def _weights_read_by(node: Node) -> list[Weights]:
    """Those that it takes itself, or through views, which follow every update."""
    found = list(node.weights)
    pending = [parent for parent in node.parents if parent.op in _ALIASES]
    while pending:
        alias = pending.pop()
        found += alias.weights
        pending += [parent for parent in alias.parents if parent.op in _ALIASES]
    return found


def _learns(step: Step) -> bool:
    """A hand-written update that reads no gradient is a clamp, or the copy to a target network."""
    return not step.by_hand or any(weights.grad_read for weights in step.optimizer.weights)


def _compatible(first: Backward | Step, second: Backward) -> bool:
    """Two events under unrelated open conditions may never both happen."""
    return first.guesses <= second.guesses or second.guesses <= first.guesses


def _leading_to_inputs(nodes: list[Node], inputs: tuple[Node | Weights, ...]) -> list[Node]:
    goals = set(inputs)
    found = leading_to(
        nodes,
        lambda node: (
            not goals.isdisjoint(node.parents)
            or any(
                w.within(goal) for w in node.weights for goal in goals if isinstance(goal, Weights)
            )
        ),
    )
    # An input's own aliases lie between it and its users, and are not passed through.
    return [n for n in nodes if n in found and not (n.op == "pass" and n.origin in goals)]
