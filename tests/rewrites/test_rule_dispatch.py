"""Every fault is exactly one rule's, so the order of the rules means nothing."""

from itertools import product
from typing import get_args

from gradmend.core.faults import Cut, Fault, Kind, Place, Route, Severance, Span
from gradmend.rules import RULES

SPAN = Span("train.py", 1, 0, 1, 1)
FACTS = {
    "kind": get_args(Kind),
    "route": get_args(Route),
    "behind": [(), ("model",)],
    "stepped_between": [False, True],
    "cuts": [(), ((Cut(SPAN),),)],
    "severances": [(), (Severance(SPAN, "grad"),), (Severance(SPAN, "detach"),)],
}


def test_every_fault_has_one_owner():
    for values in product(*FACTS.values()):
        fault = Fault(built=Place(SPAN), used=Place(SPAN), **dict(zip(FACTS, values, strict=True)))
        assert sum(rule.owns(fault) for rule in RULES.values()) == 1, fault
