"""The code that detaches an expression, or whatever a variable or an attribute holds."""

from __future__ import annotations

import ast

from ..core.faults import Fault, Holder
from ..files.project import Project
from ..rewrites.changes import Template, Wrap
from ..rewrites.parsed_file import CannotRewrite, ParsedFile
from .functions import defined_in, imported_by

_DETACHED = {False: "VALUE.detach()", True: "VALUE.detach().requires_grad_()"}  # by `as_leaf`
_EACH = {
    "tuple": "tuple(EACH for PART in VALUE)",
    "record": "VALUE._make(EACH for PART in VALUE)",
    "list": "[EACH for PART in VALUE]",
}


def detach(file: ParsedFile, node: ast.expr, as_leaf: bool = False) -> Wrap:
    match node:
        # A detach reads best before these, and gives the same tensor.
        case ast.Call(ast.Attribute(copied, "cpu" | "clone"), [], []) if not as_leaf:
            return detach(file, copied)
    return Wrap(file, node, Template(_DETACHED[as_leaf]))


def detach_holder(holder: Holder, may_be_none: bool = False, helper: str = "") -> Template:
    """The statement that gives it its own detached value."""
    name = holder.expression
    if helper:
        return Template("STATE = HELPER(STATE)", STATE=name, HELPER=helper)
    shape = ["optional"] * may_be_none + holder.shape.split(":")
    return Template("STATE = VALUE", STATE=name, VALUE=_detached(name, shape, holder.as_leaf))


def _detached(value: str, shape: list[str], as_leaf: bool) -> Template:
    match shape:
        case ["tensor"]:
            return Template(_DETACHED[as_leaf], VALUE=value)
        case ["optional", *rest]:
            whole = _detached(value, rest or ["tensor"], as_leaf)
            return Template("None if VALUE is None else WHOLE", VALUE=value, WHOLE=whole)
        case ["unknown"]:
            return Template(
                "PARTS if isinstance(VALUE, (tuple, list)) else WHOLE",
                PARTS=_detached(value, ["tuple", "tensor"], as_leaf),
                VALUE=value,
                WHOLE=_detached(value, ["tensor"], as_leaf),
            )
        case [kind, *rest] if kind in _EACH:
            part = "layer" if rest[1:] else "piece" if value == "part" else "part"
            each = _detached(part, rest, as_leaf)
            return Template(_EACH[kind], EACH=each, PART=part, VALUE=value)
    raise CannotRewrite("the state may be nested to any depth, so no one line detaches all of it")


def detaching_helper(project: Project, fault: Fault, file: ParsedFile) -> str:
    """The name of a function that this file has or imports for detaching state; "" if none."""
    functions = imported_by(project, fault, file) | defined_in(file.tree.body)
    return next((name for name, function in functions.items() if _only_detaches(function)), "")


def _only_detaches(function: ast.FunctionDef) -> bool:
    attributes = {node.attr for node in ast.walk(function) if isinstance(node, ast.Attribute)}
    computes = any(isinstance(node, ast.BinOp) for node in ast.walk(function))
    is_plain = attributes <= {"detach", "data", "Tensor", "is_tensor"} and not computes
    return len(function.args.args) == 1 and is_plain and bool(attributes & {"detach", "data"})
