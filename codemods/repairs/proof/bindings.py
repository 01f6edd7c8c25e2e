"""Where a variable, an attribute or an entry is mentioned, and what it may hold there."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...rewrites.dataflow import binds, path_of
from ...rewrites.parsed_file import ParsedFile

Function = ast.FunctionDef | ast.AsyncFunctionDef


def last_name(node: ast.AST) -> str:
    return str(getattr(node, "attr", getattr(node, "id", "")))


def scope_of(file: ParsedFile, node: ast.AST, name: str) -> ast.AST:
    """The function whose variable this is, or else the module."""
    for outer in file.lineage(node):
        if isinstance(outer, Function):
            own = list(ast.walk(outer))
            declared = (n for n in own if isinstance(n, ast.Global | ast.Nonlocal))
            if any(name in one.names and file.function(one) is outer for one in declared):
                continue
            if any(_introduces(n, name) and file.function(n) is outer for n in own):
                return outer
    return file.tree


def _introduces(node: ast.AST, name: str) -> bool:
    if isinstance(node, ast.Name):
        return node.id == name and isinstance(node.ctx, ast.Store)
    return isinstance(node, ast.arg) and node.arg == name


def mentions(file: ParsedFile, node: ast.expr) -> list[ast.expr]:
    """Of the same variable, or of an attribute of that name on any object."""
    if isinstance(node, ast.Subscript):
        entries = (file.parent(owner) for owner in mentions(file, node.value))
        return [one for one in entries if isinstance(one, ast.Subscript) and _may_meet(one, node)]
    if isinstance(node, ast.Attribute):
        found = (n for n in ast.walk(file.tree) if isinstance(n, ast.Attribute))
        return [n for n in found if n.attr == node.attr and not is_called(file, n)]
    if not isinstance(node, ast.Name):
        return []
    scope = scope_of(file, node, node.id)
    named = [n for n in ast.walk(scope) if isinstance(n, ast.Name) and n.id == node.id]
    own = {f: scope_of(file, f, node.id) is scope for f in set(map(file.function, named))}
    return [n for n in named if own[file.function(n)]]


def _may_meet(one: ast.Subscript, other: ast.Subscript) -> bool:
    keys = [part.slice.value for part in (one, other) if isinstance(part.slice, ast.Constant)]
    return len(keys) < 2 or keys[0] == keys[1]


def is_called(file: ParsedFile, node: ast.AST) -> bool:
    return getattr(file.parent(node), "func", None) is node


def statements_before(file: ParsedFile, node: ast.AST) -> Iterator[ast.stmt]:
    """Those of its function that start on every way to it, the nearest first."""
    for outer in file.lineage(node):
        if isinstance(outer, Function):
            return
        if isinstance(outer, ast.stmt):
            block = file.block(outer)
            yield from _backwards(block[: block.index(outer)])


def _backwards(block: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in reversed(block):
        yield from _backwards(statement.body) if isinstance(statement, ast.With) else [statement]


def always_binds(statement: ast.stmt, path: str) -> bool:
    if isinstance(statement, ast.If):
        sides = (statement.body, statement.orelse)
        return all(any(always_binds(one, path) for one in _backwards(side)) for side in sides)
    return isinstance(statement, ast.Assign | ast.AnnAssign) and path in binds(statement)


def value_given(file: ParsedFile, target: ast.AST) -> ast.expr | None:
    """What an assignment gives to this target, where that is an expression of its own."""
    parent = file.parent(target)
    if isinstance(parent, ast.Tuple) and isinstance(whole := value_given(file, parent), ast.Tuple):
        pairs = zip(parent.elts, whole.elts, strict=False)
        return next((value for part, value in pairs if part is target), None)
    return parent.value if isinstance(parent, ast.Assign | ast.AnnAssign) else None


def may_be_constant(file: ParsedFile, node: ast.AST) -> ast.Constant | None:
    """The number or None that a variable still holds here if a branch or a loop did not run."""
    if not isinstance(node, ast.Name):
        return None
    guards = (outer.test for outer in file.lineage(node) if isinstance(outer, ast.If | ast.IfExp))
    if any(path_of(part) == node.id for test in guards for part in ast.walk(test)):
        return None
    for statement in statements_before(file, node):
        named = [n for n in ast.walk(statement) if isinstance(n, ast.Name) and n.id == node.id]
        if isinstance(statement, Function | ast.ClassDef) or not named:
            continue
        for one in named:
            value = value_given(file, one) if isinstance(one.ctx, ast.Store) else None
            if isinstance(value, ast.Constant):
                return value
        is_used = any(isinstance(file.parent(one), ast.Attribute | ast.AugAssign) for one in named)
        if always_binds(statement, node.id) or (is_used and not hasattr(statement, "body")):
            break
    return None


def argument_for(call: ast.Call, function: Function, name: str) -> ast.expr | None:
    """What the call passes for this parameter, or its default."""
    signature = function.args
    names = [one.arg for one in (*signature.posonlyargs, *signature.args)]
    defaults = dict(zip(reversed(names), reversed(signature.defaults), strict=False))
    is_bound = isinstance(call.func, ast.Attribute) and names[:1] in (["self"], ["cls"])
    given = dict(zip(names[is_bound:], call.args, strict=False))
    return (defaults | given | {one.arg or "": one.value for one in call.keywords}).get(name)


def calls_of(file: ParsedFile, name: str) -> list[ast.Call]:
    calls = (node for node in ast.walk(file.tree) if isinstance(node, ast.Call))
    return [call for call in calls if last_name(call.func) == name]
