"""Branches that run once, because they overwrite the tensor whose unset value let them in.

The contents of tensors are not followed, so `if self.scale[0] < 0` would be open in every turn.
"""

from __future__ import annotations

import ast

from ..machine import Machine
from ..syntax import FunctionNode, own_statements
from ..values import Cell, Opaque

_UNSET = ("0", "0.0", "-1", "False")


def flag_of(m: Machine, branch: ast.If) -> Cell | None:
    """The tensor that the branch tests for being unset, if it does."""
    if not hasattr(branch, "flag"):
        function = m.scope.callee.node if m.scope.callee else None
        branch.flag = _flag(branch, function)  # type: ignore[attr-defined]
    value = branch.flag and m.evaluate(branch.flag)  # type: ignore[attr-defined]
    return value.cell if type(value) is Opaque and value.cell.tensor else None


def _flag(branch: ast.If, function: ast.AST | None) -> ast.expr | None:
    match branch.test:
        case ast.UnaryOp(ast.Not(), tested):
            pass
        case ast.Compare(tested, [ast.Eq() | ast.Lt() | ast.LtE()], [limit]) if _is_unset(limit):
            pass
        case _:
            return None
    tested = _read_from(tested)
    if isinstance(tested, ast.Name) and isinstance(function, FunctionNode):
        earlier = [
            statement.value
            for statement in own_statements(function.body)
            if isinstance(statement, ast.Assign)
            and statement.lineno < branch.lineno
            and getattr(statement.targets[0], "id", "") == tested.id
        ]
        tested = _read_from(earlier[0]) if len(earlier) == 1 else tested
    is_own = isinstance(tested, ast.Attribute) and isinstance(tested.value, ast.Name)
    return tested if is_own else None


def _is_unset(limit: ast.expr) -> bool:
    return isinstance(limit, ast.Constant | ast.UnaryOp) and ast.unparse(limit) in _UNSET


def _read_from(value: ast.expr) -> ast.expr:
    match value:
        case (
            ast.Call(ast.Attribute(inner, "item"), [])
            | ast.Call(ast.Name("bool" | "int" | "float"), [inner])
            | ast.Subscript(inner, ast.Constant())
        ):
            return _read_from(inner)
    return value
