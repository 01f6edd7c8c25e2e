"""How the leaks of an evaluation are told where only `no_grad` around all of it will do."""

from __future__ import annotations

from ..core.faults import Leak
from ..core.findings import Finding, Note
from ..repairs.phrases import listed, quote
from ..repairs.proposals import Proposer
from .rule import Rule
from .story import Story


def repairs() -> list[Proposer[Leak]]:
    from ..repairs import grad_mode

    return [grad_mode.propose]


def tell(rule: Rule[Leak], story: Story[Leak]) -> Finding:
    fault, project = story.fault, story.project
    span, cause, notes = fault.used.span, rule.cause(story), story.notes()
    notes += [Note(other.used.span, "and here") for other in fault.others]
    advice = "Run the loop under `torch.no_grad()`."
    if fault.caller:
        advice = "Call it under `torch.no_grad()`: other callers may train through the same code."
        notes.append(Note(fault.caller.span, "this call needs no graph"))
    if fault.caller and fault.is_callers:
        span = fault.caller.span
        cause = (
            f"`{quote(project, span)}` runs with autograd on, so a loop in it keeps each"
            " iteration's graph, although no backward needs it."
        )
    elif fault.others:
        others = listed(dict.fromkeys(quote(project, other.used.span) for other in fault.others))
        cause += f" Graphs are also kept by {others}."
    trace = tuple(note for note in notes if note.span.is_in_file)
    return Finding(rule.name, "warning", span, f"{cause} {story.consequence}", trace, fault, advice)
