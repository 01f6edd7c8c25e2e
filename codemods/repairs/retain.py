"""`retain_graph=True` where it is right, and taking it away where a repair makes it needless."""

from __future__ import annotations

from collections.abc import Iterator

from ..core.faults import Fault, Span
from ..core.findings import Repair
from ..files.project import Project
from ..rewrites.expressions import rewrite
from ..rewrites.transformers import drop_flag, set_flag
from ..rules.rule import listed
from .attempts import attempt, document_at


def propose(project: Project, fault: Fault) -> Iterator[Repair]:
    if fault.kind == "freed" and fault.behind and not (fault.stepped_between or fault.rivals):
        yield from attempt(_retain, project, fault)


def _retain(project: Project, fault: Fault) -> Repair:
    assert fault.spent
    span = fault.spent.span
    document = document_at(project, span)
    if any(severance.span == span for severance in fault.severances):
        edits = rewrite(document, {document.expression(span): set_flag("create_graph")})
        description = (
            "Pass `create_graph=True`: the gradient enters the loss, so it needs a graph too."
        )
        return Repair(description, "reconnect", tuple(edits))
    edits = rewrite(document, {document.expression(span): set_flag("retain_graph")})
    description = (
        f"Retain the graph in the first backward: both need {listed(fault.behind, 'it')},"
        " and no step lies between them."
    )
    return Repair(description, "retain", tuple(edits))


def without_flag(project: Project, backward: Span) -> Iterator[Repair]:
    def drop() -> Repair:
        document = document_at(project, backward)
        edits = rewrite(document, {document.expression(backward): drop_flag("retain_graph")})
        return Repair("Drop the `retain_graph=True` that is now needless.", "cut", tuple(edits))

    return attempt(drop)
