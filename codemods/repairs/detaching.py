"""The code that detaches an expression, or whatever a variable or an attribute holds."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from ..core.faults import Fault, Holder
from ..files.project import Project
from ..files.sharing import is_in_package
from ..rewrites.changes import Change, Insert, Template, Wrap
from ..rewrites.dataflow import path_of
from ..rewrites.parsed_file import CannotRewrite, ParsedFile
from .functions import defined_in, imported_by
from .preamble import at_the_top, name_of_torch

_DETACHED = {False: "VALUE.detach()", True: "VALUE.detach().requires_grad_()"}  # by `as_leaf`
_GUARDED = {  # by whether its place lets it go without parentheses
    True: "VALUE.detach() if TORCH.is_tensor(VALUE) else VALUE",
    False: "(VALUE.detach() if TORCH.is_tensor(VALUE) else VALUE)",
}
_EACH = {
    "tuple": "tuple(EACH for PART in VALUE)",
    "record": "VALUE._make(EACH for PART in VALUE)",
    "list": "[EACH for PART in VALUE]",
}
# Right for whatever it is given, so that it needs no proof.
_HELPER = """\
def NAME(value):
    return (
        value.detach() if hasattr(value, "detach")
        else value._make(map(NAME, value)) if hasattr(value, "_make")
        else type(value)(map(NAME, value)) if isinstance(value, (tuple, list))
        else value | {key: NAME(value[key]) for key in value} if isinstance(value, dict)
        else value
    )
"""
_HELPER_NAMES = ("detached", "detach_tensors")


def detach(file: ParsedFile, node: ast.expr, as_leaf: bool = False) -> Wrap:
    match node:
        # A detach reads best before these, and gives the same tensor.
        case ast.Call(ast.Attribute(copied, "cpu" | "clone"), [], []) if not as_leaf:
            return detach(file, copied)
    return Wrap(file, node, Template(_DETACHED[as_leaf]))


def detach_if_tensor(file: ParsedFile, node: ast.expr) -> list[Change]:
    """For what may be a number. It is written twice, so it must be no call."""
    torch = name_of_torch(file)
    if not (torch and path_of(node)) or any(isinstance(n, ast.Call) for n in ast.walk(node)):
        return detach_anything(file, node)
    is_free = isinstance(file.parent(node), ast.Assign | ast.AugAssign | ast.Call | ast.keyword)
    return [Wrap(file, node, Template(_GUARDED[is_free], TORCH=torch))]


def detach_anything(file: ParsedFile, node: ast.expr) -> list[Change]:
    name, definitions = _helper(file)
    return [*definitions, Wrap(file, node, Template("HELPER(VALUE)", HELPER=name))]


def _helper(file: ParsedFile) -> tuple[str, list[Insert]]:
    """Its name, and its definition unless an earlier repair has left one."""
    functions = defined_in(file.tree.body)
    for name in _HELPER_NAMES:
        if name in functions and ast.unparse(functions[name]) == _helper_named(name):
            return name, []
    name = file.fresh_name(*_HELPER_NAMES)
    return name, [at_the_top(file, Template(_HELPER, NAME=name))]


def _helper_named(name: str) -> str:
    return ast.unparse(ast.parse(_HELPER.replace("NAME", name)))


def detach_holders(
    file: ParsedFile, holders: Sequence[Holder], may_be_none: bool = False, helper: str = ""
) -> tuple[list[Template], list[Insert]]:
    """The statements that give each its own detached value, and the definitions that these need."""
    if is_in_package(file.path) and any(re.search(r"\[\d+\]\.", h.expression) for h in holders):
        raise CannotRewrite("a package's code would come to rely on the layers of one network")
    nested = [one for one in holders if one.shape == "nested" and not (helper or one.as_leaf)]
    name, definitions = _helper(file) if nested else ("", [])
    lines = [_statement(one, may_be_none, name if one in nested else helper) for one in holders]
    return lines, definitions


def _statement(holder: Holder, may_be_none: bool, helper: str) -> Template:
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
