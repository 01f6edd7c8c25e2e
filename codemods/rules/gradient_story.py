"""What a wrong gradient leads to, and the lines that show it."""

from __future__ import annotations

from ..core.findings import Note
from ..core.gradient_faults import WrongGradient
from ..repairs.phrases import listed

_NO_LIMIT = "the limit does nothing"
_OUTCOMES = {
    "uncleared": "each step follows the sum of all gradients so far",
    "empty": "the step changes nothing",
    "discarded": "only the last batch of each window counts",
    "misdirected": "the wrong parameters are stepped",
    "early clip": _NO_LIMIT,
    "late clip": _NO_LIMIT,
    "spent clip": _NO_LIMIT,
    "scaled clip": "the steps are too small by the loss scale",
}
# What happens at the reported expression, and at the step.
_NOTES = {
    "uncleared": ("", "this uses the gradients, and nothing clears them"),
    "empty": ("", "this finds the gradients cleared"),
    "discarded": ("", "this finds the earlier gradients cleared"),
    "misdirected": ("", "this steps another optimizer"),
    "early clip": ("there is nothing to clip yet", "this uses them unclipped"),
    "late clip": ("they are clipped only now", "this uses them unclipped"),
    "spent clip": ("this gets no parameters", "this uses them unclipped"),
    "scaled clip": ("they still carry the loss scale", "this divides them by it"),
    "leaked": ("this leaves gradients in both networks", "this uses the sum"),
    "probed": ("this also fills the parameters' gradients", "this uses the sum"),
    "weighted": ("this still has its graph", "this uses the gradient of both terms"),
}


def consequence(fault: WrongGradient) -> str:
    learner = listed(fault.affected, "the network")
    outcome = _OUTCOMES.get(fault.kind, f"that loss trains {learner} too")
    return f"Nothing raises, but {outcome}."


def notes(fault: WrongGradient) -> list[Note]:
    at_use, at_step = _NOTES[fault.kind]
    found = {fault.backward.span: "this computes the gradients", fault.used.span: at_use}
    found[fault.step.span] = at_step
    return [Note(*note) for note in found.items()]
