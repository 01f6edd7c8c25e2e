"""Applying changes to expressions, as edits that touch no other byte."""

from __future__ import annotations

import ast
from collections.abc import Mapping

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from ..core.findings import Edit
from .document import CannotRewrite, Document, Extent
from .transformers import Change, enclosed

Changes = Mapping[ast.expr, Change]

_BINDS_TIGHTLY = (ast.BinOp, ast.UnaryOp, ast.Attribute, ast.Compare, ast.Await, ast.Starred)


def rewrite(document: Document, changes: Changes) -> list[Edit]:
    outermost = [n for n in changes if not any(o in changes for o in list(document.lineage(n))[1:])]
    return [edit for node in outermost for edit in _rewrite(document, node, changes)]


def rewritten(document: Document, node: ast.stmt | ast.expr, changes: Changes) -> str:
    """The text of `node` with those changes made that lie within it."""
    start, end = document.extent(node)
    inside = {
        target: change for target, change in changes.items() if document.encloses(node, target)
    }
    edits = sorted(rewrite(document, inside), reverse=True)
    start, end = min([start, *(e.start for e in edits)]), max([end, *(e.end for e in edits)])
    text = document.text[start:end]
    for edit in edits:
        text = text[: edit.start - start] + edit.text + text[edit.end - start :]
    return text


def _rewrite(document: Document, top: ast.expr, changes: Changes) -> list[Edit]:
    start, end = _with_parentheses(document, top)
    old = document.text[start:end]
    targets: dict[Extent, tuple[ast.expr, Change]] = {}
    for node, change in changes.items():
        if document.encloses(top, node):
            first, last = document.extent(node)
            targets[first - start, last - start] = (node, change)
    # Within brackets an expression may span lines, and libcst needs no statement around it.
    code = f"[{old}]"
    try:
        module = cst.parse_module(code)
    except cst.ParserSyntaxError:
        raise CannotRewrite from None
    if module.code != code:
        raise CannotRewrite
    transformer = _AtExtents(document, code, targets)
    new = MetadataWrapper(module, unsafe_skip_copy=True).visit(transformer).code[1:-1]
    if targets:
        raise CannotRewrite
    return _least_edits(document.path, start, old, new)


class _AtExtents(cst.CSTTransformer):
    """Applies each change to the expression at its extent, and takes it off the list."""

    METADATA_DEPENDENCIES = (PositionProvider,)

    def __init__(
        self, document: Document, code: str, targets: dict[Extent, tuple[ast.expr, Change]]
    ) -> None:
        self._document = document
        self._targets = targets
        self._line_offsets = [-1]
        for line in code.split("\n"):
            self._line_offsets.append(self._line_offsets[-1] + len(line) + 1)

    def on_leave(self, original_node: cst.CSTNodeT, updated_node: cst.CSTNodeT) -> cst.CSTNodeT:
        if not isinstance(updated_node, cst.BaseExpression):
            return updated_node
        place = self.get_metadata(PositionProvider, original_node)
        start = self._line_offsets[place.start.line - 1] + place.start.column
        end = self._line_offsets[place.end.line - 1] + place.end.column
        if (start, end) not in self._targets:
            return updated_node
        node, change = self._targets.pop((start, end))
        result = change(updated_node)
        parent = self._document.parent(node)
        code = cst.Module([]).code_for_node(result)
        if isinstance(parent, _BINDS_TIGHTLY) or getattr(parent, "slice", node) is not node:
            result = enclosed(result)
        elif (
            "\n" in code
            and not _is_one_expression(code)
            and _is_one_expression(self._document.code(node))
        ):
            result = result.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
        elif "\n" not in code and not updated_node.lpar and isinstance(result, cst.BinaryOperation):
            result = result.with_changes(lpar=(), rpar=())
        return result  # type: ignore[return-value]


def _is_one_expression(code: str) -> bool:
    """Whether its line breaks all lie within brackets of its own."""
    try:
        ast.parse(code, mode="eval")
    except SyntaxError:
        return False
    return True


def _with_parentheses(document: Document, node: ast.expr) -> Extent:
    start, end = document.extent(node)
    if not isinstance(node, ast.BinOp | ast.UnaryOp | ast.IfExp):
        return start, end
    before, after = document.text[max(0, start - 200) : start], document.text[end : end + 200]
    parent = document.parent(node)
    belong_to_call = isinstance(parent, ast.Call) and parent.args == [node] and not parent.keywords
    if before.rstrip().endswith("(") and after.lstrip().startswith(")") and not belong_to_call:
        return start - len(before) + len(before.rstrip()) - 1, end + after.index(")") + 1
    return start, end


def _common_start(first: str, second: str) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))


def _least_edits(path: str, start: int, old: str, new: str) -> list[Edit]:
    if (inner := new.find(old)) >= 0:
        end = start + len(old)
        around = [
            Edit(path, start, start, new[:inner]),
            Edit(path, end, end, new[inner + len(old) :]),
        ]
        return [edit for edit in around if edit.text]
    head = _common_start(old, new)
    tail = _common_start(old[head:][::-1], new[head:][::-1])
    return [Edit(path, start + head, start + len(old) - tail, new[head : len(new) - tail])]
