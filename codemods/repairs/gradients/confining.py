"""Keeps a loss's gradient from the step of a network that it was not meant for."""

from __future__ import annotations

import ast

from ...core.gradient_faults import WrongGradient
from ...files.project import Project
from ...rewrites.changes import Code, Copy, Substitute, Template
from ...rewrites.dataflow import reads
from ...rewrites.parsed_file import CannotRewrite, ParsedFile
from ..detaching import detach
from ..phrases import listed, quote
from ..proposals import Attempts, Proposal, attempt, file_at
from .clearing import before_backward
from .turn import method_of


def propose(project: Project, fault: WrongGradient) -> Attempts:
    for build in (_detached,) if fault.kind == "weighted" else (before_backward, _with_inputs):
        yield from attempt(build, project, fault)


def _detached(project: Project, fault: WrongGradient) -> Proposal:
    span = fault.used.span
    file = file_at(project, span)
    description = f"Detach `{quote(project, span)}` where it weights the log-probability."
    return Proposal(description, "regather", [detach(file, file.expression(span))])


def _with_inputs(project: Project, fault: WrongGradient) -> Proposal:
    file = file_at(project, fault.used.span)
    call = file.expression(fault.used.span)
    if not isinstance(call, ast.Call) or method_of(call) != "backward" or call.args:
        raise CannotRewrite("this form of the backward takes no `inputs=`")
    holes: dict[str, Code] = {"CALLEE": Copy(file, call.func), "INPUTS": _inputs(file, call, fault)}
    text = "CALLEE(inputs=INPUTS)"
    if [keyword.arg for keyword in call.keywords] == ["retain_graph"]:
        text = "CALLEE(retain_graph=RETAIN, inputs=INPUTS)"
        holes["RETAIN"] = Copy(file, call.keywords[0].value)
    elif call.keywords:
        raise CannotRewrite("the backward has options of its own")
    goal = "the input" if fault.kind == "probed" else listed(fault.others)
    change = Substitute(file, call, Template(text, **holes))
    return Proposal(f"Keep this backward to {goal}, by `inputs=`.", "regather", [change])


def _inputs(file: ParsedFile, call: ast.Call, fault: WrongGradient) -> Template:
    function = file.function(call)
    if fault.kind == "probed":
        attributes = (node for node in ast.walk(function) if isinstance(node, ast.Attribute))
        names = {ast.unparse(node.value) for node in attributes if node.attr == "grad"}
        text = "[GOAL]"
    else:
        names, text = set(fault.others), "list(GOAL.parameters())"
    if len(names) != 1 or not names <= reads(function):
        raise CannotRewrite("what the backward is meant for has no single name there")
    return Template(text, GOAL=names.pop())
