"""`.detach()` or `.item()` on expressions that the graph model found safe to cut."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ..core.faults import Cut, Fault
from ..core.findings import Edit, Repair
from ..files.project import Project
from ..rewrites.dataflow import path_of, writes
from ..rewrites.document import CannotRewrite
from ..rewrites.expressions import rewrite
from ..rewrites.transformers import Change, call_function, call_methods
from ..rules.rule import listed
from ..rules.story import quote
from .attempts import attempt, document_at

_OF_TENSORS = frozenset("item data detach cpu numpy mean sum tolist".split())


def propose(project: Project, fault: Fault) -> Iterator[Repair]:
    for cuts in fault.cuts:
        yield from with_cuts(project, fault, cuts)


def with_cuts(project: Project, fault: Fault, cuts: tuple[Cut, ...]) -> Iterator[Repair]:
    if fault.route == "summed" and all(cut.as_float for cut in cuts):
        yield from attempt(_repair, project, fault, cuts, True)
    if not any(cut.may_be_number for cut in cuts):
        yield from attempt(_repair, project, fault, cuts, False)


def _repair(project: Project, fault: Fault, cuts: tuple[Cut, ...], as_float: bool) -> Repair:
    if as_float and _is_read_as_tensor(project, fault):
        raise CannotRewrite
    edits: list[Edit] = []
    for path in sorted({cut.span.path for cut in cuts}):
        own = [cut for cut in cuts if cut.span.path == path]
        document = document_at(project, own[0].span)
        changes = {document.expression(c.span): _change(c, as_float) for c in own}
        edits += rewrite(document, changes)
    values = listed(tuple(dict.fromkeys(quote(project, cut.span) for cut in cuts)), "")
    action = f"Take `.item()` of {values}" if as_float else f"Detach {values}"
    if any(cut.may_be_number for cut in cuts):
        action = f"Take `float()` of {values}, which is not always a tensor"
    return Repair(f"{action}: {_reason(fault)}.", "cut", tuple(edits), makes_numbers=as_float)


def _change(cut: Cut, as_float: bool) -> Change:
    if as_float:
        return call_function("float") if cut.may_be_number else call_methods("item")
    return call_methods("detach", "requires_grad_") if cut.as_leaf else call_methods("detach")


def _is_read_as_tensor(project: Project, fault: Fault) -> bool:
    """Code that the analysis never ran, such as a handler, may call a method of the total."""
    document = document_at(project, fault.used.span)
    statement = document.statement(fault.used.span)
    totals = writes(statement) if isinstance(statement, ast.Assign | ast.AugAssign) else set()
    scope = document.function(statement) if all(map(str.isidentifier, totals)) else document.tree
    methods = (node for node in ast.walk(scope) if isinstance(node, ast.Attribute))
    return any(node.attr in _OF_TENSORS and path_of(node.value) in totals for node in methods)


def _reason(fault: Fault) -> str:
    if fault.constant:
        return f"{fault.constant}, so the loss takes it as a constant"
    if fault.kind == "growth":
        return "no backward needs this graph"
    if fault.route == "carried":
        return "the values pass to the next step, and their spent graph does not"
    if fault.behind:
        return f"that loss is not meant to train {listed(fault.behind, '')}"
    learners = listed(fault.learners, "other weights")
    return f"the backward is for {learners}, and needs nothing behind this value"
