"""Where the clearing and the step do not match, either of them may be the slip."""

from __future__ import annotations

from dataclasses import replace

from ..core.gradient_faults import WrongGradient
from ..repairs.phrases import listed
from .reading import Reading


def readings(fault: WrongGradient) -> list[Reading]:
    from ..repairs.gradients.clearing import step_in_loop, step_when_cleared

    share = "the loss is divided, as for one share of a step" if fault.accumulates else ""
    if fault.kind == "uncleared" and fault.cleared:
        window = "One step then uses all batches since the last."
        return [
            Reading(fault, "stepping only when it clears", window, "", [step_when_cleared]),
            Reading(fault, "clearing for every step", "Each batch then gets a step.", share),
        ]
    if fault.inner_loop:
        each = "Each batch of the inner loop then gets a step."
        return [
            Reading(fault, "clearing before the inner loop", "One step then uses all its batches."),
            Reading(fault, "stepping in the inner loop", each, share, [step_in_loop]),
        ]
    if fault.kind != "uncleared" or not fault.others:
        return []
    stepped, cleared = listed(fault.affected, "it"), listed(fault.others)
    return [
        Reading(fault, "clearing the optimizer that is stepped", f"This trains {stepped}."),
        Reading(
            replace(fault, kind="misdirected"),
            "stepping the optimizer that is cleared",
            f"This trains {cleared}.",
        ),
    ]
