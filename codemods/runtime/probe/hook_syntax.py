"""Questions about syntax, and ways to build it, that the instrumentation needs."""

from __future__ import annotations

import ast
import copy
import zlib
from collections.abc import Iterator
from typing import Any, TypeVar

from ..recorder.recording import Form
from ..recorder.sites import SITES, Site

HOOKS = "__gradmend__"  # in `builtins`, so that it adds no name to the project's namespaces
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_Node = TypeVar("_Node", bound=ast.AST)


class Numbering:
    """Keys depend on the file alone, since compiled code may be pickled for another process."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._last = zlib.crc32(path.encode(errors="replace")) << 24

    def site(self, node: ast.AST, form: Form) -> Site:
        self._last += 1
        if self._last not in SITES:
            fields = ("lineno", "col_offset", "end_lineno", "end_col_offset")
            line, column, end_line, end_column = (getattr(node, name, 0) for name in fields)
            span = (self._path, line, column, end_line, end_column)
            SITES[self._last] = Site(self._last, span, form)
        return SITES[self._last]


def changed(node: _Node, **fields: Any) -> _Node:
    """A copy, since the original stays in the tree for when nothing is recorded."""
    result = copy.copy(node)
    vars(result).update(fields)
    return result


def hook(name: str, site: Site, at: ast.AST, *arguments: ast.expr) -> ast.expr:
    hooks = ast.copy_location(ast.Name(HOOKS, ast.Load()), at)
    function = ast.copy_location(ast.Attribute(hooks, name, ast.Load()), at)
    key = ast.copy_location(ast.Constant(site.key), at)
    return ast.copy_location(ast.Call(function, [key, *arguments], []), at)


def hook_statement(name: str, site: Site, at: ast.AST, *arguments: ast.expr) -> ast.stmt:
    return ast.copy_location(ast.Expr(hook(name, site, at, *arguments)), at)


def loads(names: tuple[str, ...], at: ast.AST) -> list[ast.expr]:
    return [ast.copy_location(ast.Name(name, ast.Load()), at) for name in names]


def dotted(node: ast.AST) -> str:
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute):
        owner = dotted(node.value)
        return f"{owner}.{node.attr}" if owner else node.attr
    return dotted(node.value) if isinstance(node, ast.Subscript) else ""


def bound_names(target: ast.AST) -> tuple[str, ...]:
    if isinstance(target, ast.Name):
        return (target.id,)
    if isinstance(target, ast.Starred):
        return bound_names(target.value)
    parts = target.elts if isinstance(target, (ast.Tuple, ast.List)) else []
    return tuple(name for part in parts for name in bound_names(part))


def parameter_names(signature: ast.arguments) -> tuple[str, ...]:
    listed = [*signature.posonlyargs, *signature.args, *signature.kwonlyargs]
    return tuple(one.arg for one in (*listed, signature.vararg, signature.kwarg) if one)


def adds_to(target: ast.expr, value: ast.expr) -> bool:
    """Whether the assignment is `total = total + ...`."""
    terms = []
    while isinstance(value, ast.BinOp) and isinstance(value.op, (ast.Add, ast.Sub)):
        terms.append(value.right)
        value = value.left
    name = dotted(target)
    return bool(name and terms) and any(
        type(term) is type(target) and dotted(term) == name for term in (value, *terms)
    )


def own_nodes(body: list[Any]) -> Iterator[ast.AST]:
    """All nodes of a body, less the insides of the functions and classes defined in it."""
    pending = list(body)
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, _SCOPES):
            pending.extend(ast.iter_child_nodes(node))


def take_declarations(function: ast.AST) -> list[ast.stmt]:
    """Removes `global` and `nonlocal` from a function, which may state each only before any use."""
    taken: list[ast.stmt] = []
    for node in [function, *own_nodes(getattr(function, "body", []))]:
        if node is not function and isinstance(node, _SCOPES):
            continue
        for field in ("body", "orelse", "finalbody"):
            block = getattr(node, field, None)
            for index, statement in enumerate(block if isinstance(block, list) else ()):
                if isinstance(statement, (ast.Global, ast.Nonlocal)) and block:
                    taken.append(statement)
                    block[index] = ast.copy_location(ast.Pass(), statement)
    return taken


def preamble_length(body: list[ast.stmt]) -> int:
    """How many statements must stay first: a docstring, and imports from `__future__`."""
    for index, statement in enumerate(body):
        is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
        is_future = isinstance(statement, ast.ImportFrom) and statement.module == "__future__"
        if not (is_future or (is_text and index == 0)):
            return index
    return len(body)
