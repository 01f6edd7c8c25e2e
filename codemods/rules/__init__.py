"""One file a rule: which faults are its own, how they are told, and which repairs it tries."""

from __future__ import annotations

from ..core.faults import Fault
from ..core.findings import Finding
from ..files.project import Project
from . import (
    cached_graph,
    carried_state,
    hoisted_forward,
    kept_outputs,
    loss_total,
    severed_graph,
    shared_graph,
    stale_forward,
)
from .rule import Rule
from .story import Story

RULES: dict[str, Rule] = {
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
    )
}


def rule_for(fault: Fault) -> Rule:
    [owner] = (rule for rule in RULES.values() if rule.owns(fault))
    return owner


def tell(project: Project, fault: Fault) -> Finding:
    rule, story = rule_for(fault), Story(project, fault)
    return Finding(
        rule.name,
        "warning" if fault.kind == "growth" else "error",
        fault.used.span,
        f"{rule.cause(story)} {story.consequence}",
        tuple(note for note in story.notes() if note.span.is_in_file),
        fault,
        rule.advice(story),
    )
