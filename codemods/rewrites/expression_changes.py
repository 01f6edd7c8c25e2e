"""The transformers that change expressions, copy code and fill templates."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Mapping
from functools import cache
from typing import cast

import libcst as cst

from ..core.findings import Edit
from .call_flags import with_flag, without_flag
from .changes import Code, Copy, DropFlag, ExpressionChange, SetFlag, Template, Wrap
from .excerpts import Excerpt, excerpt_around
from .parsed_file import CannotRewrite, ParsedFile

_ATOMS = (cst.Name, cst.Attribute, cst.Call, cst.Subscript, cst.BaseList, cst.BaseDict)
_BINDS_TIGHTLY = (ast.BinOp, ast.UnaryOp, ast.Attribute, ast.Compare, ast.Await, ast.Starred)
_ARITHMETIC = (cst.Add, cst.Subtract, cst.Multiply, cst.Divide, cst.MatrixMultiply, cst.Power)

_parse_statement = cache(cst.parse_statement)


def expression_edits(top: ExpressionChange, changes: Iterable[ExpressionChange]) -> list[Edit]:
    """The edits for one change, and for those of `changes` that lie within it."""
    excerpt = excerpt_around(top.file, top.node)
    node = excerpt.expression(top.node)
    new = excerpt.module.visit(_Changing(excerpt, top.node, changes))
    is_atom = isinstance(node, _ATOMS) and isinstance(top, Wrap)
    return excerpt.edits_within(excerpt.enclosed(node, 0 if is_atom else len(node.lpar)), new)


def expression_of(code: Code, **known: cst.BaseExpression) -> cst.BaseExpression:
    node = built(Template(code) if isinstance(code, str) else code, **known)
    if isinstance(node, cst.SimpleStatementLine):
        node = cst.ensure_type(node.body[0], cst.Expr).value
    assert isinstance(node, cst.BaseExpression)
    return node


def built(code: Template | Copy, **known: cst.BaseExpression) -> cst.CSTNode:
    """The tree of new code. `known` fills further holes of a template."""
    if isinstance(code, Template):
        holes = {name: expression_of(filling) for name, filling in code.holes.items()}
        return cast(cst.CSTNode, _parse_statement(code.text).visit(_Filling(holes | known)))
    file, node, changes = code
    excerpt = excerpt_around(file, node)
    original = excerpt.statement(node) if isinstance(node, ast.stmt) else excerpt.expression(node)
    return cast(cst.CSTNode, original.visit(_Copying(excerpt, node, changes)))


class _Filling(cst.CSTTransformer):
    def __init__(self, holes: Mapping[str, cst.BaseExpression]) -> None:
        self._holes = holes

    def leave_Name(self, original_node: cst.Name, updated_node: cst.Name) -> cst.BaseExpression:
        return self._holes.get(updated_node.value, updated_node)

    def leave_Assign(self, original_node: cst.Assign, updated_node: cst.Assign) -> cst.Assign:
        return updated_node.with_changes(value=_unbroken(updated_node.value))

    def leave_Return(self, original_node: cst.Return, updated_node: cst.Return) -> cst.Return:
        return updated_node.with_changes(value=updated_node.value and _unbroken(updated_node.value))

    def leave_Attribute(
        self, original_node: cst.Attribute, updated_node: cst.Attribute
    ) -> cst.Attribute:
        return updated_node.with_changes(value=_enclosed(updated_node.value))


class _Changing(cst.CSTTransformer):
    """Makes those of the changes that lie within `top`, innermost first."""

    def __init__(self, excerpt: Excerpt, top: ast.AST, changes: Iterable[ExpressionChange]) -> None:
        self._excerpt = excerpt
        inside = (change for change in changes if excerpt.file.encloses(top, change.node))
        self._changes: dict[cst.CSTNode, ExpressionChange] = {
            excerpt.expression(c.node): c for c in inside
        }
        self._left: dict[cst.CSTNode, cst.BaseExpression] = {}

    def on_leave(self, original_node: cst.CSTNodeT, updated_node: cst.CSTNodeT) -> cst.CSTNodeT:
        if not isinstance(updated_node, cst.BaseExpression):
            return updated_node
        change = self._changes.get(original_node)
        result = self._changed(updated_node, change) if change else updated_node
        self._left[original_node] = result
        return result  # type: ignore[return-value]

    def _changed(self, node: cst.BaseExpression, change: ExpressionChange) -> cst.BaseExpression:
        if isinstance(change, SetFlag | DropFlag):
            if not isinstance(node, cst.Call):
                raise CannotRewrite(f"there is no call here that takes `{change.keyword}`")
            if isinstance(change, DropFlag):
                return without_flag(node, change.keyword)
            return with_flag(node, change.keyword, change.implies, change.value)
        if isinstance(change, Wrap):
            # The parentheses of a sum go inside with it. Those of an atom are about its place.
            value = node.with_changes(lpar=(), rpar=()) if isinstance(node, _ATOMS) else node
            new = expression_of(change.template, VALUE=value)
            if value is node:
                return new
        elif isinstance(change.code, ast.expr):
            new = self._left[self._excerpt.expression(change.code)]
        else:
            new = expression_of(change.code)
        if isinstance(new, cst.BinaryOperation) and "\n" not in _code(new):
            new = new.with_changes(lpar=(), rpar=())
        if node.lpar:
            return new.with_changes(lpar=[*node.lpar, *new.lpar], rpar=[*new.rpar, *node.rpar])
        return _fitted(new, change.file, change.node)


class _Copying(_Changing):
    """Also readies the code for another depth, and for a tree that indents differently."""

    def on_leave(self, original_node: cst.CSTNodeT, updated_node: cst.CSTNodeT) -> cst.CSTNodeT:
        if isinstance(updated_node, cst.IndentedBlock | cst.Match) and updated_node.indent is None:
            return updated_node.with_changes(indent=self._excerpt.module.default_indent)  # type: ignore[return-value]
        if isinstance(updated_node, cst.EmptyLine) and not updated_node.comment:
            return updated_node.with_changes(indent=False)
        return super().on_leave(original_node, updated_node)


def _fitted(new: cst.BaseExpression, file: ParsedFile, old: ast.expr) -> cst.BaseExpression:
    """With the parentheses that it needs in the place of `old`."""
    parent = file.parent(old)
    match parent, new:
        case ast.BinOp(op=ast.Add() | ast.Sub(), left=left), cst.BinaryOperation(operator=operator):
            is_free = left is old and isinstance(operator, _ARITHMETIC)
        case ast.Subscript(value=value) | ast.Call(func=value), _ if value is old:
            is_free = False
        case _, cst.BinaryOperation() | cst.UnaryOperation():
            is_free = not isinstance(parent, _BINDS_TIGHTLY)
        case _:
            is_free = isinstance(parent, ast.stmt)
    return _unbroken(new if is_free else _enclosed(new))


def _code(node: cst.CSTNode) -> str:
    return cst.Module([]).code_for_node(node)


def _unbroken(node: cst.BaseExpression) -> cst.BaseExpression:
    """With parentheses, if a line break in it lies within no brackets of its own."""
    if "\n" in (code := _code(node)):
        try:
            cst.parse_expression(code)
        except cst.ParserSyntaxError:
            return _parenthesised(node)
    return node


def _enclosed(node: cst.BaseExpression) -> cst.BaseExpression:
    return node if isinstance(node, _ATOMS) or node.lpar else _parenthesised(node)


def _parenthesised(node: cst.BaseExpression) -> cst.BaseExpression:
    return node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
