"""DistributedDataParallel's bookkeeping: a forward pass prepares one all-reduce, and no more."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from .replay import Pass, Replay
from .trace import Backward, Replica, Step, Weights, Zero

Breach = Literal[
    "unreduced",  # a step uses a gradient that stayed on its rank, so the ranks drift apart
    "unused",  # a forward pass finds that some parameters never joined the last all-reduce
    "twice",  # a parameter gets two gradients within one all-reduce
]


def reached_parts(replica: Replica, reached: Iterable[Weights]) -> set[Weights]:
    """Its parameters among these. One whose code is unseen stands for its parts too."""
    own, found = set(replica.weights), set()
    for weights in reached:
        part: Weights | None = weights
        while part is not None and part not in own:
            part = part.owner
        if part is not None:
            found.add(part)
    return found


def breaches(replay: Replay, replica: Replica) -> set[Breach]:
    """A backward that raises on its graph gets no further, and so is blamed for nothing."""
    reducer = _Reducer(replica)
    passes = {one.event: one for one in replay.passes}
    forwards = replica.forwards[::-1]
    for event in replay.trace.events:
        while forwards and forwards[-1] < event.time:
            forwards.pop()
            reducer.forward()
        if isinstance(event, Step):
            if event.uses_gradient and any(map(event.optimizer.touches, reducer.unreduced)):
                reducer.found.add("unreduced")
        elif isinstance(event, Zero):
            reducer.unreduced = {w for w in reducer.unreduced if not event.optimizer.touches(w)}
        elif isinstance(event, Backward) and event.fills_grad:
            reducer.backward(passes[event])
    return reducer.found


class _Reducer:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._is_prepared = False
        self._ready: set[Weights] = set()
        self.unreduced: set[Weights] = set()
        self.found: set[Breach] = set()

    def forward(self) -> None:
        if self._ready:
            self.found.add("unused")
        self._is_prepared, self._ready = True, set()

    def backward(self, current: Pass) -> None:
        replica, time = self._replica, current.event.time
        given = reached_parts(replica, current.reached)
        if not given:
            return
        # Where no forward pass is in sight, a trainer prepares each backward, as Lightning does.
        if not self._is_prepared and replica.forwards:
            self.unreduced |= set() if current.error else given
            return
        if not (current.error or given.isdisjoint(self._ready)):
            self.found.add("twice")
        self._ready |= given
        awaited = (w for w in replica.weights if w.certain and w.requires_grad_at(time))
        if replica.allows_unused or self._ready.issuperset(awaited):
            self._is_prepared, self._ready, self.unreduced = False, set(), set()
