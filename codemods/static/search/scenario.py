"""What a run had to guess, for the user to read and for a rehearsal to inherit."""

from __future__ import annotations

from ...autograd.trace import Step, Weights
from ...core.driver import Driver
from ...core.faults import Fault, Span, Staging
from ..machine import Machine


def with_scenario(fault: Fault, m: Machine, driver: Driver | None) -> Fault:
    calls: dict[Weights, set[Span]] = {}
    for node in m.writer.trace.nodes:
        for weights in node.weights:
            # A method of an unknown network has weights if the repair is for their sake.
            if weights.unseen and (weights.certain or weights.name in fault.behind):
                calls.setdefault(weights, set()).add(node.span)
    guessed = {
        event.place.span: event.optimizer
        for event in m.writer.trace.events
        if isinstance(event, Step) and event.optimizer.guessed
    }
    owners = {
        span: tuple(
            sorted({call for w, spans in calls.items() if optimizer.covers(w) for call in spans})
        )
        for span, optimizer in guessed.items()
    }
    trained = {o.name: {w.name for w in o.weights if w in calls} for o in guessed.values()}
    assumptions = [
        f"{name} trains {', '.join(sorted(names))}" for name, names in trained.items() if names
    ]
    assumptions += [
        f"{weights.name} has weights that require grad"
        for weights, spans in calls.items()
        if fault.built.span in spans and not any(o.covers(weights) for o in guessed.values())
        if not weights.listed
    ]
    assumptions += [
        f"{holder.expression} is a tensor or a flat tuple of tensors"
        for holder in fault.holders
        if holder.shape == "unknown" and not fault.never_sent
    ]
    places = filter(None, (fault.built, fault.used, fault.spent, fault.backward, fault.step))
    spans = {span for place in places for span in place.spans}
    assumptions += [f"{claim}, going by its name" for span, claim in m.named if span in spans]
    if driver and (driver.manner in ("loop", "layer") or len(driver.calls) > 1):
        caller = "code" if driver.manner == "once" else "a loop"
        names = ", then ".join(call.name for call in driver.calls)
        assumptions.append(f"{caller} that is out of sight calls {names}")
    staging = Staging(
        m.entry,
        driver,
        tuple(m.path.taken.items()),
        tuple(sorted({span for spans in calls.values() for span in spans})),
        tuple(owners.items()),
    )
    return fault._replace(staging=staging, assumptions=tuple(dict.fromkeys(assumptions)))
