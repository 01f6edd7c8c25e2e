"""Statements that give a variable or an attribute its own detached value."""

from __future__ import annotations

import ast
import re

from ..core.faults import Holder
from ..rewrites.document import CannotRewrite, Document

_DETACHES = re.compile(r"detach|repackage")


def detaching(holder: Holder, may_be_none: bool = False) -> str:
    name = holder.expression
    value = _detached(name, holder.shape.split(":"), holder.as_leaf)
    return f"{name} = None if {name} is None else {value}" if may_be_none else f"{name} = {value}"


def with_helper(document: Document, holder: Holder) -> str:
    """The statement by way of a function that this file already has for detaching state."""
    for node in document.tree.body:
        names = []
        if isinstance(node, ast.ImportFrom):
            names = [a.asname or a.name for a in node.names if _DETACHES.search(a.name)]
        elif isinstance(node, ast.FunctionDef) and _only_detaches(node):
            names = [node.name]
        if names and not holder.as_leaf:
            return f"{holder.expression} = {names[0]}({holder.expression})"
    raise CannotRewrite


def _only_detaches(function: ast.FunctionDef) -> bool:
    attributes = {node.attr for node in ast.walk(function) if isinstance(node, ast.Attribute)}
    computes = any(isinstance(node, ast.BinOp | ast.Compare) for node in ast.walk(function))
    is_plain = attributes <= {"detach", "data", "Tensor", "is_tensor"} and not computes
    return len(function.args.args) == 1 and is_plain and bool(attributes & {"detach", "data"})


def _detached(value: str, shape: list[str], as_leaf: bool) -> str:
    if shape[0] == "tensor":
        return f"{value}.detach()" + ".requires_grad_()" * as_leaf
    if shape[0] == "optional":
        return f"None if {value} is None else {_detached(value, ['tensor'], as_leaf)}"
    if shape[0] == "nested":
        raise CannotRewrite
    if shape[0] == "unknown":
        parts = _detached(value, ["tuple", "tensor"], as_leaf)
        whole = _detached(value, ["tensor"], as_leaf)
        return f"{parts} if isinstance({value}, (tuple, list)) else {whole}"
    item = (
        next(name for name in ("part", "piece", "item") if name != value)
        if len(shape) < 3
        else "layer"
    )
    each = f"{_detached(item, shape[1:], as_leaf)} for {item} in {value}"
    if shape[0] == "record":
        return f"{value}._make({each})"
    return f"tuple({each})" if shape[0] == "tuple" else f"[{each}]"
