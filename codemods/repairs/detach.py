"""`.detach()` or `.item()` on expressions that the graph model found safe to cut."""

from __future__ import annotations

import ast

from ..core.faults import Cut, Leak, Lingering, Reuse
from ..files.project import Project
from ..rewrites.changes import Template, Wrap
from ..rewrites.dataflow import path_of, writes
from ..rewrites.parsed_file import CannotRewrite, ParsedFile
from .detaching import detach
from .phrases import listed, quote
from .proposals import Attempts, Proposal, attempt, file_at

_OF_TENSORS = frozenset("item data detach cpu numpy mean sum tolist".split())


def propose(project: Project, fault: Lingering) -> Attempts:
    if not fault.cuts and isinstance(fault, Leak):
        yield CannotRewrite("what is kept may be no tensor, or other code may need its graph")
    for cuts in fault.cuts:
        yield from with_cuts(project, fault, cuts)


def with_cuts(project: Project, fault: Lingering, cuts: tuple[Cut, ...]) -> Attempts:
    if fault.route == "summed" and all(cut.as_float for cut in cuts):
        yield from attempt(_repair, project, fault, cuts, True)
    if not any(cut.may_be_number for cut in cuts):
        yield from attempt(_repair, project, fault, cuts, False)


def _repair(project: Project, fault: Lingering, cuts: tuple[Cut, ...], as_float: bool) -> Proposal:
    if as_float and _is_read_as_tensor(project, fault):
        raise CannotRewrite("other code uses the total as a tensor, so it cannot become a number")
    changes = [_change(file_at(project, cut.span), cut, as_float) for cut in cuts]
    values = listed(dict.fromkeys(quote(project, cut.span) for cut in cuts))
    action = f"Take `.item()` of {values}" if as_float else f"Detach {values}"
    if any(cut.may_be_number for cut in cuts):
        action = f"Take `float()` of {values}, which is not always a tensor"
    return Proposal(f"{action}: {_reason(fault)}.", "cut", changes, makes_numbers=as_float)


def _change(file: ParsedFile, cut: Cut, as_float: bool) -> Wrap:
    node = file.expression(cut.span)
    if as_float:
        return Wrap(file, node, Template("float(VALUE)" if cut.may_be_number else "VALUE.item()"))
    return detach(file, node, cut.as_leaf)


def _is_read_as_tensor(project: Project, fault: Lingering) -> bool:
    """Code that the analysis never ran, such as a handler, may call a method of the total."""
    file = file_at(project, fault.used.span)
    statement = file.statement(fault.used.span)
    totals = writes(statement) if isinstance(statement, ast.Assign | ast.AugAssign) else set()
    scope = file.function(statement) if all(map(str.isidentifier, totals)) else file.tree
    methods = (node for node in ast.walk(scope) if isinstance(node, ast.Attribute))
    return any(node.attr in _OF_TENSORS and path_of(node.value) in totals for node in methods)


def _reason(fault: Lingering) -> str:
    if not isinstance(fault, Reuse):
        return "no backward needs this graph"
    if fault.constant:
        return f"{fault.constant}, so the loss takes it as a constant"
    if fault.route == "carried":
        return "the values pass to the next step, and their graph does not"
    if fault.behind:
        return f"that loss is not meant to train {listed(fault.behind, '')}"
    trained = listed(fault.trained, "other parameters")
    return f"this loss trains {trained}, and needs no gradient through the value"
