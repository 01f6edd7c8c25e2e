"""A fault, told as a finding."""

from __future__ import annotations

from ..core.faults import DRIVER, Fault
from ..core.findings import Finding, Note
from ..files.project import Project
from ..repairs.phrases import listed, quote
from .rule import Rule


def tell(project: Project, rule: Rule, fault: Fault) -> Finding:
    span = fault.used.span
    return Finding(
        rule.name,
        "warning" if fault.kind == "growth" else "error",
        span,
        rule.message(fault, quote(project, span)),
        tuple(note for note in _notes(fault) if note.span.path != DRIVER),
        fault,
        rule.advice,
    )


def _notes(fault: Fault) -> list[Note]:
    learners = listed(fault.learners, "its weights")
    if fault.kind == "growth":
        return [
            Note(fault.built.span, "a graph is built here"),
            Note(fault.used.span, "and kept here, in every iteration"),
        ]
    assert fault.backward
    if fault.kind == "severed":
        return [
            Note(fault.built.span, "the graph is cut here"),
            Note(fault.backward.span, f"this backward is meant to train {learners}"),
        ]
    assert fault.spent
    spent = "its graph is freed here" if fault.kind == "freed" else "its weights are changed here"
    later = " in a later iteration" if fault.loop else ""
    outcome = "trains on the old value" if fault.kind == "stale" else "raises"
    return [
        Note(fault.built.span, "built here"),
        Note(fault.spent.span, spent),
        Note(fault.used.span, f"used again here{later}"),
        Note(fault.backward.span, f"so this backward, meant for {learners}, {outcome}"),
    ]
