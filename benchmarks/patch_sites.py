"""The places in a file, before or after a repair, where `mutations` can make a slip."""

from __future__ import annotations

import ast
import difflib
from collections.abc import Iterator, Sequence

from gradmend.core.faults import Span
from gradmend.core.findings import Edit
from gradmend.files.project import Project
from gradmend.files.shifts import inverse, shift_span

_SIMPLE = (ast.Assign, ast.AugAssign, ast.Expr, ast.Return)
_VALUES = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.BinOp, ast.UnaryOp)
_LOOPS = (ast.For, ast.While)


def cut_value(node: ast.AST) -> ast.expr | None:
    """The `x` of `x.detach()`, `x.item()` or `float(x)`."""
    match node:
        case ast.Call(ast.Attribute(value, "detach" | "item")) | ast.Call(
            ast.Name("float"), [value]
        ):
            return value
    return None


def names_in(node: ast.AST) -> set[str]:
    return {ast.unparse(n) for n in ast.walk(node) if isinstance(n, ast.Name | ast.Attribute)}


def _targets(statement: ast.AST) -> set[str]:
    """What it binds, or adds to."""
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(target, "append" | "extend"))):
            return {ast.unparse(target)}
    stored = (n for n in ast.walk(statement) if isinstance(getattr(n, "ctx", None), ast.Store))
    return {ast.unparse(n.value if isinstance(n, ast.Subscript) else n) for n in stored}


class Text:
    def __init__(
        self, project: Project, path: str, edits: Sequence[Edit], spans: Sequence[Span]
    ) -> None:
        """The file with `edits` made. `spans` are the fault's, before them."""
        after = project.patched(edits)
        self._path, self._source, self._original = path, after.source(path), project.source(path)
        self._written = [undo for undo in inverse(edits, project) if undo.path == path]
        self._spans = [shift_span(span, edits, project, after) for span in spans]
        self._nodes = list(ast.walk(self._source.tree))
        self._parents = {c: node for node in self._nodes for c in ast.iter_child_nodes(node)}
        self._statements = [node for node in self._nodes if isinstance(node, _SIMPLE)]

    def _span(self, node) -> Span:
        return Span(self._path, node.lineno, node.col_offset, node.end_lineno, node.end_col_offset)

    def _extent(self, node: ast.AST) -> tuple[int, int]:
        return self._source.extent(self._span(node))

    def _around(self, node: ast.AST) -> Iterator[ast.AST]:
        while node := self._parents.get(node):
            yield node

    def code(self, node: ast.AST) -> str:
        return self._source.text[slice(*self._extent(node))]

    def scope(self, node: ast.AST) -> ast.AST:
        return next(n for n in self._around(node) if isinstance(n, ast.FunctionDef | ast.Module))

    def loop_around(self, node: ast.AST) -> ast.For | ast.While | None:
        return next((n for n in self._around(node) if isinstance(n, _LOOPS)), None)

    def statements_at(self, spans: Sequence[Span]) -> list[ast.stmt]:
        return [s for s in self._statements if any(map(self._span(s).contains, spans))]

    def changed_in(self, loop: ast.stmt) -> set[str]:
        return set().union(*(_targets(s) for s in ast.walk(loop) if isinstance(s, _SIMPLE)))

    def starts_before(self, loop: ast.stmt, names: set[str]) -> list[ast.stmt]:
        earlier = (s for s in self._statements if s.lineno < loop.lineno and _targets(s) & names)
        return [
            s for s in earlier if isinstance(s, ast.Assign) and self.scope(s) is self.scope(loop)
        ]

    def cuts(self) -> list[ast.Call]:
        return [node for node in self._nodes if cut_value(node)]

    def added_cuts(self) -> list[ast.Call]:
        def is_written(call: ast.Call) -> bool:
            return any(undo.start < self._extent(call)[1] <= undo.end for undo in self._written)

        return list(filter(is_written, self.cuts()))

    def added_statements(self) -> list[ast.stmt]:
        old, new = (source.text.split("\n") for source in (self._original, self._source))
        changes = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        added = {n + 1 for tag, _, _, j, end in changes if tag == "insert" for n in range(j, end)}
        return [statement for statement in self._statements if statement.lineno in added]

    def neighbours(self, statement: ast.stmt) -> list[ast.stmt]:
        """The statements of the loops around it, or of its function, that it could stand before."""
        scope = self.scope(statement)
        loops = [n for n in self._around(statement) if isinstance(n, _LOOPS)]
        inside = (n for n in ast.walk(loops[-1] if loops else scope) if isinstance(n, ast.stmt))
        own = (statement.lineno, statement.end_lineno + 1)
        return [n for n in inside if self.scope(n) is scope and n.lineno not in own]

    def values_near_fault(self) -> list[ast.expr]:
        """What may be a tensor, in the statements of the fault and in those that feed them."""
        callees = {ast.unparse(n.func) for n in self._nodes if isinstance(n, ast.Call)}
        made = [s for s in self._statements if _targets(s) and not _targets(s) & callees]
        computed = [s for s in made if not isinstance(s.value, ast.Constant | ast.List | ast.Dict)]
        tensors = set().union(*map(_targets, computed), (a.arg for a in self._arguments()))
        tensors -= callees | {"self"} | {name.rpartition(".")[0] for name in _objects(callees)}
        near = self.statements_at(self._spans)
        for statement in near:  # it grows
            read = names_in(statement) & tensors
            near += [s for s in computed if s not in near and _targets(s) & read]
        values = [
            node
            for statement in near
            if statement.value and (statement in computed or not _targets(statement) & callees)
            for node in ast.walk(statement.value)
            if isinstance(node, _VALUES) and not isinstance(self._parents[node], ast.Expr)
            if ast.unparse(node) in tensors or _computes(node, tensors)
        ]
        return [v for v in values if not cut_value(v) and not self._is_called(v)]

    def _arguments(self) -> Iterator[ast.arg]:
        return (node for node in self._nodes if isinstance(node, ast.arg))

    def _is_called(self, node: ast.expr) -> bool:
        return getattr(self._parents[node], "func", None) is node

    def replace(self, node: ast.AST, code: str) -> Edit:
        return Edit(self._path, *self._extent(node), code)

    def detach(self, value: ast.expr) -> tuple[Edit, ...]:
        start, end = self._extent(value)
        if isinstance(value, ast.BinOp | ast.UnaryOp):
            return Edit(self._path, start, start, "("), Edit(self._path, end, end, ").detach()")
        return (Edit(self._path, end, end, ".detach()"),)

    def remove(self, statement: ast.stmt) -> Edit:
        start, end = self._extent(statement)
        return Edit(
            self._path, start - statement.col_offset, min(end + 1, len(self._source.text)), ""
        )

    def insert(self, statement: ast.stmt, before: ast.stmt) -> Edit:
        start = self._source.offset(before.lineno, 0)
        return Edit(self._path, start, start, f"{' ' * before.col_offset}{self.code(statement)}\n")


def _objects(callees: set[str]) -> set[str]:
    """The calls of methods that no tensor has."""
    return {c for c in callees if c.endswith((".step", ".zero_grad", ".parameters", ".append"))}


def _computes(node: ast.expr, tensors: set[str]) -> bool:
    return not isinstance(node, ast.Name | ast.Attribute) and bool(names_in(node) & tensors)
