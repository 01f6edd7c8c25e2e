"""What `torch.compile` and DistributedDataParallel mean for a fault, and for its repairs."""

from __future__ import annotations

from ..autograd.replay import Replay
from ..autograd.replicas import Breach, breaches, reached_parts
from ..autograd.trace import Backward, Step, Trace, Zero
from ..core.faults import Place, Wrapped
from .training import Training, Update

_BREACHES: dict[Breach, str] = {
    "unreduced": (
        "would let the ranks drift apart, as DistributedDataParallel all-reduces only the first"
        " backward after a forward pass"
    ),
    "unused": (
        "would leave some parameters without a gradient, on which DistributedDataParallel raises"
        " unless it has `find_unused_parameters=True`"
    ),
    "twice": (
        "would give a parameter two gradients in one all-reduce, on which DistributedDataParallel"
        " raises"
    ),
}
_RETAINED = "would keep or differentiate the graph of compiled code, which torch may refuse"


def hazards(trace: Trace) -> set[str]:
    """What the wrappers forbid and this run does, as clauses about a patch that brings it in."""
    if not (trace.replicas or trace.compiled):
        return set()
    replay = Replay(trace)
    found = {_BREACHES[one] for replica in trace.replicas for one in breaches(replay, replica)}
    retained = (node for one in replay.passes if one.event.retain for node in one.sure)
    if any(node in replay.compiled for node in retained):
        found.add(_RETAINED)
    return found


def wrapped(training: Training, freer: Update | None, current: Update) -> Wrapped | None:
    """The wrapper under which `freer` must not retain its graph for `current`, if there is one."""
    if freer is None:
        return None
    compiled = training.replay.compiled
    if any(node in compiled for node in freer.sure):
        return Wrapped(
            "compile",
            _together(training, freer, current),
            is_one_node=set(freer.sure).isdisjoint(current.freed),
            refuses_retain=freer.event.retain_refused,
        )
    is_replicated = any(
        reached_parts(replica, freer.reached) and reached_parts(replica, current.reached)
        for replica in training.trace.replicas
    )
    if is_replicated and freer.event.fills_grad and current.event.fills_grad:
        return Wrapped("ddp", _together(training, freer, current))
    return None


def _together(training: Training, freer: Update, current: Update) -> tuple[Place, ...]:
    """These two backwards, and the others that meet them with no step or zeroing between."""
    stretch: set[Backward] = set()
    for event in training.trace.events:
        if isinstance(event, Backward):
            stretch.add(event)
        elif isinstance(event, Step | Zero):
            if event.time > current.event.time:
                break
            stretch = set()
    if freer.event not in stretch:
        return ()
    shared = {node for node in freer.sure if node.saves}
    return tuple(
        one.event.place
        for one in training.updates
        if one.event in stretch and one.event.fills_grad
        if one is freer or freer.event in one.freed.values() or not shared.isdisjoint(one.sure)
    )
