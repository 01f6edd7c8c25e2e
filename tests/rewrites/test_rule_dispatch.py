"""Every fault is exactly one rule's, so the order of the rules means nothing."""

from itertools import product
from typing import get_args

from gradmend.core.faults import Cut, Kind, Leak, Place, Reuse, Route, Severed, Span, StopGradient
from gradmend.rules import RULES

SPAN = Span("train.py", 1, 0, 1, 1)
PLACE = Place(SPAN)
FACTS = {
    "kind": get_args(Kind),
    "route": [route for route in get_args(Route) if route != "stored"],
    "behind": [(), ("model",)],
    "stepped_between": [False, True],
    "cuts": [(), ((Cut(SPAN),),)],
    "stop_gradients": [(), (StopGradient(SPAN, "grad"),), (StopGradient(SPAN, "detach"),)],
}


def test_every_fault_has_one_owner():
    places = {"built": PLACE, "used": PLACE}
    reuses = (dict(zip(FACTS, values, strict=True)) for values in product(*FACTS.values()))
    faults = [Reuse(**places, backward=PLACE, expiry=PLACE, **facts) for facts in reuses]
    faults += [Leak(**places, loop=SPAN, route=route) for route in ("carried", "summed", "stored")]
    for fault in [*faults, Severed(**places, backward=PLACE)]:
        candidates = (rule for rule in RULES.values() if isinstance(fault, rule.family))
        assert sum(rule.owns(fault) for rule in candidates) == 1, fault
