"""From the changes that a repair asks for to edits that touch no other byte."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..core.findings import Edit
from .changes import (
    Change,
    Enclose,
    ExpressionChange,
    Insert,
    Move,
    NewStatement,
    Remove,
    Replace,
    StatementChange,
    Template,
    Under,
)
from .expression_changes import expression_edits
from .statement_changes import statement_edits


def edits_for(changes: Sequence[Change]) -> tuple[Edit, ...]:
    """Raises `CannotRewrite` where the layout of the code rules a change out."""
    expressions = [change for change in changes if isinstance(change, ExpressionChange)]
    statements = [change for change in changes if isinstance(change, StatementChange)]
    moves = [move for c in statements if isinstance(c, Insert) for move in _moves(c.statements)]
    statements += [Remove(move.file, move.file.statement(move.node)) for move in moves]
    edits: list[Edit] = []
    for change in expressions:
        around = list(change.file.lineage(change.node))[1:]
        if not any(other.node in around for other in expressions):
            edits += expression_edits(change, expressions)
    by_line: dict[ast.stmt, list[StatementChange]] = defaultdict(list)
    for each in _leaving_no_block_empty(statements):
        by_line[each.file.line_mates(each.node)[0]].append(each)
    moved = {taken.node for taken in (*moves, *changes) if isinstance(taken, Move | Enclose)}
    for on_line in by_line.values():
        edits += statement_edits(on_line, moved)
    # What is inserted after a block whose last line goes must not fall within that line.
    points = {(edit.path, edit.start) for edit in edits if edit.start == edit.end}
    return tuple(
        edit._replace(start=edit.start - 1, end=edit.end - 1)
        if not edit.text and edit.start < edit.end - 1 and (edit.path, edit.end - 1) in points
        else edit
        for edit in edits
    )


def _moves(statements: Iterable[NewStatement]) -> Iterator[Move]:
    for statement in statements:
        if isinstance(statement, Under):
            yield from _moves(statement.body)
        elif isinstance(statement, Move):
            yield statement


def _leaving_no_block_empty(changes: list[StatementChange]) -> Iterator[StatementChange]:
    removed = {change.node for change in changes if isinstance(change, Remove)}
    removed -= {change.node for change in changes if isinstance(change, Insert)}
    for change in changes:
        block = change.file.block(change.node)
        is_last = change.node is block[-1] and removed.issuperset(block)
        yield Replace(change.file, change.node, [Template("pass")]) if is_last else change
