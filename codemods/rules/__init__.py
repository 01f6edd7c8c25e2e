"""One file a rule: which faults are its own, how they are told, and which repairs it tries."""

from __future__ import annotations

from typing import Any

from ..core.faults import Fault, Leak
from ..core.findings import Finding
from ..files.project import Project
from ..intent import standing
from ..repairs.proposals import Proposer
from . import (
    attached_export,
    cached_graph,
    carried_state,
    evaluation,
    hoisted_forward,
    inplace_write,
    kept_outputs,
    leaked_gradient,
    loss_total,
    lost_parameter,
    severed_graph,
    shared_graph,
    stale_forward,
    stale_gradient,
)
from .rule import Rule
from .story import Story

RULES: dict[str, Rule[Any]] = {
    module.RULE.name: module.RULE
    for module in (
        cached_graph,
        hoisted_forward,
        carried_state,
        loss_total,
        kept_outputs,
        stale_forward,
        shared_graph,
        severed_graph,
        inplace_write,
        lost_parameter,
        stale_gradient,
        leaked_gradient,
        attached_export,
    )
}


def rule_for(fault: Fault) -> Rule[Any]:
    [owner] = (r for r in RULES.values() if isinstance(fault, r.family) and r.owns(fault))
    return owner


def repairs_for(fault: Fault) -> list[Proposer[Any]]:
    if isinstance(fault, Leak) and fault.needs_no_grad:
        return evaluation.repairs()
    return rule_for(fault).repairs()


def tell(project: Project, fault: Fault) -> Finding:
    fault = next((reading.fault for reading in standing(project, fault)), fault)
    rule, story = rule_for(fault), Story(project, fault)
    if isinstance(fault, Leak) and fault.needs_no_grad:
        return evaluation.tell(rule, Story(project, fault))
    return Finding(
        rule.name,
        "warning" if isinstance(fault, Leak) else "error",
        fault.used.span,
        f"{rule.cause(story)} {story.consequence}",
        tuple(note for note in story.notes() if note.span.is_in_file),
        fault,
        rule.advice(story),
    )
