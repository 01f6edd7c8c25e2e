"""The transformer that inserts, removes, replaces, encloses and lifts statements."""

from __future__ import annotations

import ast
from collections.abc import Container, Sequence

import libcst as cst

from ..core.findings import Edit
from .changes import (
    Copy,
    Enclose,
    Insert,
    Lift,
    Move,
    NewStatement,
    Remove,
    Replace,
    StatementChange,
    Under,
)
from .excerpts import Excerpt, excerpt_around
from .expression_changes import built, expression_of
from .parsed_file import CannotRewrite, Extent

_Line = cst.SimpleStatementLine | cst.SimpleStatementSuite
_SHARED_LINE = "the patch needs a line of its own, where `;` or `:` joins statements on one line"


def statement_edits(changes: Sequence[StatementChange], moved: Container[ast.AST]) -> list[Edit]:
    """The edits for changes to the statements of one line. Those `moved` take its comment along."""
    excerpt = excerpt_around(changes[0].file, changes[0].node)
    transformer = _Rearranging(excerpt, changes, moved)
    new = excerpt.module.visit(transformer)
    return excerpt.edits_around(transformer.kept, new)


class _Rearranging(cst.CSTTransformer):
    def __init__(
        self, excerpt: Excerpt, changes: Sequence[StatementChange], moved: Container[ast.AST]
    ) -> None:
        self._excerpt, self._changes, self._moved = excerpt, changes, moved
        self._file = excerpt.file
        self._mates = self._file.line_mates(changes[0].node)
        self._step = self._file.indentation_step(self._mates[0])
        self._first = excerpt.statement(self._mates[0])
        self.kept: list[tuple[Extent, cst.CSTNode]] = []

    def on_visit(self, node: cst.CSTNode) -> bool:
        return node is not self._first and not isinstance(node, cst.BaseSmallStatement)

    def on_leave(
        self, original_node: cst.CSTNodeT, updated_node: cst.CSTNodeT
    ) -> cst.CSTNodeT | cst.FlattenSentinel[cst.CSTNodeT]:
        if isinstance(original_node, _Line) and original_node.body[0] is self._first:
            nodes = self._line(original_node)
        elif isinstance(original_node, cst.BaseCompoundStatement) and original_node is self._first:
            before, instead, after = self._plan(self._mates[0])
            if instead is None:
                self.kept.append((self._excerpt.extents[original_node], original_node))
            nodes = [*before, *([original_node] if instead is None else instead), *after]
        else:
            return updated_node
        return nodes[0] if len(nodes) == 1 else cst.FlattenSentinel(nodes)  # type: ignore[return-value, arg-type]

    def _plan(
        self, statement: ast.stmt
    ) -> tuple[list[cst.CSTNode], list[cst.CSTNode] | None, list[cst.CSTNode]]:
        """What comes before the statement, in its place (None if it stays), and after it."""
        before: list[cst.CSTNode] = []
        after: list[cst.CSTNode] = []
        instead: list[cst.CSTNode] | None = None
        for change in self._changes:
            if change.node is not statement:
                continue
            if self._file.is_elif(statement):
                raise CannotRewrite("the patch would have to go between an `if` and its `elif`")
            match change:
                case Insert():
                    (after if change.after else before).extend(map(self._new, change.statements))
                case Replace():
                    instead = list(map(self._new, change.statements))
                case Enclose():
                    instead = [self._new(Under([change.context], [Move(self._file, statement)]))]
                case Lift():
                    instead = self._lifted(change)
                case Remove():
                    instead = []
        return before, instead, after

    def _line(self, line: _Line) -> list[cst.CSTNode]:
        """New statements get lines of their own at either end of a line, and `;` within it."""
        above: list[cst.CSTNode] = []
        below: list[cst.CSTNode] = []
        within: list[cst.CSTNode] = []
        staying: dict[cst.CSTNode, Extent] = {}
        is_alone = isinstance(line, cst.SimpleStatementLine) and len(line.body) == 1
        ending = line.trailing_whitespace
        for statement, small in zip(self._mates, line.body, strict=True):
            before, instead, after = self._plan(statement)
            if isinstance(line, cst.SimpleStatementLine):
                above, before = (before, []) if small is line.body[0] else (above, before)
                below, after = (after, []) if small is line.body[-1] else (below, after)
            if is_alone and instead:
                *earlier, last = instead
                if isinstance(last, cst.SimpleStatementLine):
                    last = last.with_changes(trailing_whitespace=ending)
                return [*above, *earlier, last, *below]
            if is_alone and statement in self._moved:
                ending = cst.TrailingWhitespace()
            if instead is None:
                staying[small] = self._excerpt.extents[small]
            own = [small] if instead is None else map(_small, instead)
            within += [*map(_small, before), *own, *map(_small, after)]
        if not within:
            return [*above, *[cst.EmptyLine(comment=ending.comment)] * bool(ending.comment), *below]
        body = list(within)
        if within[-1] is not line.body[-1]:
            body[-1] = within[-1].with_changes(semicolon=line.body[-1].semicolon)
        pairs = zip(within, body, strict=True)
        self.kept = [(staying[old], new) for old, new in pairs if old in staying]
        return [*above, line.with_changes(body=body), *below]

    def _new(self, statement: NewStatement) -> cst.BaseStatement:
        if isinstance(statement, Under):
            items = [cst.WithItem(expression_of(context)) for context in statement.contexts]
            body = list(map(self._new, statement.body))
            return cst.With(items, cst.IndentedBlock(body, indent=self._step))
        node = built(statement)
        if isinstance(node, cst.BaseSmallStatement):
            node = cst.SimpleStatementLine([node.with_changes(semicolon=cst.MaybeSentinel.DEFAULT)])
            if isinstance(statement, Move):
                node = node.with_changes(trailing_whitespace=_line_ending(statement))
        elif isinstance(node, cst.FunctionDef):
            body_at_depth = node.body.with_changes(indent=self._step)
            node = node.with_changes(body=body_at_depth, leading_lines=[cst.EmptyLine(False)])
        assert isinstance(node, cst.BaseStatement)
        return node

    def _lifted(self, change: Lift) -> list[cst.CSTNode]:
        compound = built(Copy(self._file, change.node))
        assert isinstance(compound, cst.If | cst.With)
        block, tail = compound.body, change.node.body[-change.size :]
        if not isinstance(block, cst.IndentedBlock) or not self._file.starts_line(tail[0]):
            raise CannotRewrite(_SHARED_LINE)
        split = len(block.body) - sum(map(self._file.starts_line, tail))
        if split:
            rest = compound.with_changes(body=block.with_changes(body=block.body[:split]))
            return [rest, *block.body[split:]]
        if block.header.comment:
            raise CannotRewrite(
                "the line that would go has a comment, which may say why it is there"
            )
        return list(block.body)


def _line_ending(move: Move) -> cst.TrailingWhitespace:
    """What follows the statement on a line that it has to itself."""
    excerpt = excerpt_around(move.file, move.node)
    small = excerpt.statement(move.file.statement(move.node))
    lines = (node for node in excerpt.extents if isinstance(node, cst.SimpleStatementLine))
    endings = [line.trailing_whitespace for line in lines if list(line.body) == [small]]
    return endings[0] if endings and endings[0].comment else cst.TrailingWhitespace()


def _small(node: cst.CSTNode) -> cst.BaseSmallStatement:
    """The statement, to share a line with others."""
    if not isinstance(node, cst.SimpleStatementLine) or node.trailing_whitespace.comment:
        raise CannotRewrite(_SHARED_LINE)
    return node.body[0]
