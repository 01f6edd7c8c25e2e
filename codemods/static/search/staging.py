"""What a run had to guess, for the user to read and for a rehearsal to inherit."""

from __future__ import annotations

import re

from ...autograd.trace import Step, Weights
from ...core.faults import Fault, Span, Staging
from ..machine import Machine


def staged(fault: Fault, m: Machine, as_main: bool, driver: str) -> Fault:
    calls: dict[Weights, set[Span]] = {}
    for node in m.trace.nodes:
        for weights in node.weights:
            # A method of an unknown network has weights if the repair is for their sake.
            if weights.unseen and (weights.certain or weights.name in fault.behind):
                calls.setdefault(weights, set()).add(node.span)
    guessed = {
        event.place.span: event.optimizer
        for event in m.trace.events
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
    methods = re.findall(r"^ *_subject\.?(\w*)\(", driver, re.MULTILINE)
    names = ", then ".join(name or "forward" for name in methods)
    if "for _turn" in driver:
        assumptions.append(f"a loop that is out of sight calls {names}")
    elif len(methods) > 1:
        assumptions.append(f"code that is out of sight calls {names}")
    staging = Staging(
        m.entry,
        as_main,
        driver,
        tuple(m.path.taken.items()),
        tuple(sorted({span for spans in calls.values() for span in spans})),
        tuple(owners.items()),
    )
    return fault._replace(staging=staging, assumptions=tuple(dict.fromkeys(assumptions)))
