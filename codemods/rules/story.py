"""A fault, told as a finding."""

from __future__ import annotations

from ..core.faults import DRIVER, Fault, Span
from ..core.findings import Finding, Note
from ..files.project import Project
from .rule import Rule, listed

_LONGEST_QUOTE = 48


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


def quote(project: Project, span: Span) -> str:
    source = project.source(span.path)
    start, end = source.extent(span)
    text = " ".join(source.text[start:end].split()).replace("( ", "(").replace(" )", ")")
    return text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 3] + "..."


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
