"""A total that is also sent backward: split off this step's loss, or reset the total."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from ..core.faults import Fault, shared_depth
from ..core.findings import Edit, Repair
from ..files.project import Project
from ..rewrites import dataflow
from ..rewrites.document import CannotRewrite, Document
from ..rewrites.expressions import rewrite, rewritten
from ..rewrites.statements import delete, insert_after, insert_before, trailing_comment
from ..rewrites.transformers import replace_with
from .attempts import attempt, document_at, in_frame, statement_in_frame

_TOTAL_WORD = re.compile(r"^(total|running|epoch|sum|cum\w*?|acc\w*?)_|_(total|sum|epoch|running)$")


class Total:
    """The statements around a total, in the function that adds to it."""

    def __init__(self, project: Project, fault: Fault) -> None:
        assert fault.backward
        depth = shared_depth(fault.used.stack, fault.backward.stack)
        document = self.document = document_at(project, fault.used.span)
        self.backward = document.node(in_frame(fault.backward, depth))
        self.sending = statement_in_frame(document, fault.backward, depth)
        self.scope = document.function(self.sending)
        first = document.statement(fault.used.span)
        target = _added_to(first)
        if target is None or document.function(first) is not self.scope:
            raise CannotRewrite
        self.name = document.code(target)
        self.first, self.top = document.siblings([first, self.sending])
        block = document.block(self.first)
        stretch = block[block.index(self.first) : block.index(self.top) + 1]
        self.changes = [
            s
            for top in stretch
            for s in ast.walk(top)
            if isinstance(s, ast.stmt) and self._assigns(s) and s.lineno <= self.sending.lineno
        ]
        self.is_direct = self.first is first and self.top is self.sending

    def _assigns(self, node: ast.AST) -> bool:
        targets = [node.target] if isinstance(node, ast.AugAssign) else getattr(node, "targets", [])
        return isinstance(node, ast.stmt) and self.name in map(self.document.code, targets)

    def mentions(self, within: ast.AST) -> list[ast.expr]:
        return [
            node
            for node in ast.walk(within)
            if isinstance(node, ast.Name | ast.Attribute | ast.Subscript)
            and isinstance(node.ctx, ast.Load)
            and self.document.code(node) == self.name
        ]

    def starts(self) -> list[ast.Assign]:
        """The assignments that give it a value of which it is no part."""
        scope = self.scope if self.name.isidentifier() else self.document.tree
        return sorted(
            (
                s
                for s in ast.walk(scope)
                if isinstance(s, ast.Assign) and self._assigns(s) and not self.mentions(s.value)
            ),
            key=lambda statement: statement.lineno,
        )

    def is_reported(self) -> bool:
        """Whether the log shows it as a total over several steps."""
        block = self.document.block(self.sending)
        for node in self.mentions(self.scope):
            statement = next(n for n in self.document.lineage(node) if isinstance(n, ast.stmt))
            if statement is self.sending or statement in self.changes:
                continue
            is_averaged = any(
                isinstance(getattr(n, "op", None), ast.Div) for n in self.document.lineage(node)
            )
            if statement not in block or is_averaged:
                return True
        return False


def _added_to(statement: ast.stmt) -> ast.expr | None:
    if isinstance(statement, ast.AugAssign):
        return statement.target
    return statement.targets[0] if isinstance(statement, ast.Assign) else None


def propose(project: Project, fault: Fault) -> Iterator[Repair]:
    if fault.backward is None:
        return
    try:
        total = Total(project, fault)
    except CannotRewrite:
        yield from attempt(_reset_in_callee, project, fault)
        return
    if total.is_direct and total.is_reported():
        for method in ("item", "detach"):
            yield from attempt(_split, total, method)
    else:
        yield from attempt(_reset, total)


def _term(total: Total, statement: ast.stmt) -> str:
    """`term` of `total += term` or `total = total + term`."""
    document = total.document
    if isinstance(statement, ast.AugAssign) and isinstance(statement.op, ast.Add):
        return document.text[_value_start(document, statement) : document.extent(statement)[1]]
    code = document.code(statement.value) if isinstance(statement, ast.Assign) else ""
    if not (found := re.match(rf"{re.escape(total.name)}\s*\+\s*", code)):
        raise CannotRewrite
    return code[found.end() :]


def _value_start(document: Document, statement: ast.AugAssign) -> int:
    after = document.text.index("=", document.extent(statement.target)[1]) + 1
    return (
        after
        + len(document.text[after : after + 80])
        - len(document.text[after : after + 80].lstrip(" \t"))
    )


def _split(total: Total, method: str) -> Repair:
    document, changes = total.document, total.changes
    if any(statement not in document.block(total.first) for statement in changes):
        raise CannotRewrite
    terms = [_term(total, statement) for statement in changes]
    edits = []
    if len(terms) == 1 and terms[0].isidentifier():
        loss = terms[0]
        end = document.extent(changes[0])[1]
        edits.append(Edit(document.path, end, end, f".{method}()"))
    else:
        word = re.findall(r"\w+", total.name)[-1]
        short = _TOTAL_WORD.sub("", word)
        loss = document.fresh_name(short if "loss" in short else f"{short}_loss", f"step_{short}")
        for index, (statement, term) in enumerate(zip(changes, terms, strict=True)):
            start, end = document.extent(statement)
            edits.append(
                Edit(document.path, start, end - len(term), f"{loss} {'+=' if index else '='} ")
            )
        edits.append(insert_after(document, changes[-1], [f"{total.name} += {loss}.{method}()"]))
    mentions = total.mentions(total.backward)
    if not mentions:
        raise CannotRewrite
    edits += rewrite(document, dict.fromkeys(mentions, replace_with(loss)))
    description = (
        f"Send only this step's loss backward, and keep `{total.name}` as the total for the log."
    )
    return Repair(description, "split", tuple(edits), makes_numbers=method == "item")


def _reset(total: Total) -> Repair:
    document = total.document
    starts = total.starts()
    earlier = [statement for statement in starts if statement.lineno < total.first.lineno]
    if not starts:
        raise CannotRewrite
    start = (earlier or starts)[-1]
    is_own = document.function(start) is total.scope
    value = rewritten(document, start.value, {})
    if not _is_zero(start.value) or (
        not is_own and any(p[:5] not in ("torch", "self.") for p in dataflow.reads(start.value))
    ):
        raise CannotRewrite
    code = f"{total.name} = {value}"
    description = f"Start `{total.name}` afresh for each backward; its terms stay attached."
    flush = document.parent(total.sending)
    if isinstance(total.top, ast.If) and isinstance(flush, ast.If) and _is_occasional(total):
        block = document.block(total.sending)
        last = block[-2] if isinstance(block[-1], ast.Break | ast.Continue) else block[-1]
        return Repair(description, "reset", (insert_after(document, last, [code]),))
    between = [
        n for n in total.mentions(total.scope) if start.lineno < n.lineno < total.first.lineno
    ]
    adds_between = any(
        total._assigns(s) and start.lineno < s.lineno < total.first.lineno
        for s in ast.walk(total.scope)
        if isinstance(s, ast.stmt)
    )
    if (
        is_own
        and len(start.targets) == 1
        and not (between or adds_between)
        and len(document.block(start)) > 1
    ):
        moved = insert_before(document, total.first, [code + trailing_comment(document, start)])
        return Repair(description, "reset", (delete(document, start), moved))
    return Repair(description, "reset", (insert_before(document, total.first, [code]),))


def _reset_in_callee(project: Project, fault: Fault) -> Repair:
    """A method returns its sum as the loss, from an attribute that only `__init__` zeroes."""
    document = document_at(project, fault.used.span)
    adding = document.statement(fault.used.span)
    target, method = _added_to(adding), document.function(adding)
    if not isinstance(target, ast.Attribute) or not isinstance(method, ast.FunctionDef):
        raise CannotRewrite
    mentions = (n for n in ast.walk(document.tree) if getattr(n, "attr", "") == target.attr)
    match [document.parent(node) for node in mentions if not document.encloses(method, node)]:
        case [ast.Assign(value=zero)] if _is_zero(zero) and not dataflow.reads(zero):
            name = document.code(target)
            first = next(s for s in method.body if name in dataflow.reads(s))
            edit = insert_before(document, first, [f"{name} = {document.code(zero)}"])
            description = f"Start `{name}` afresh for each backward; its terms stay attached."
            return Repair(description, "reset", (edit,))
    raise CannotRewrite


def _is_occasional(total: Total) -> bool:
    """The total grows in every turn, and is sent backward only in some."""
    return not isinstance(total.first, ast.For | ast.While) and not getattr(
        total.top, "orelse", None
    )


def _is_zero(value: ast.expr) -> bool:
    if isinstance(value, ast.Call):
        name = value.func.attr if isinstance(value.func, ast.Attribute) else ""
        if name in ("to", "cuda", "float") and isinstance(value.func, ast.Attribute):
            return _is_zero(value.func.value)
        return "zeros" in name or (bool(value.args) and _is_zero(value.args[0]))
    if isinstance(value, ast.List):
        return all(map(_is_zero, value.elts))
    return isinstance(value, ast.Constant) and value.value == 0
