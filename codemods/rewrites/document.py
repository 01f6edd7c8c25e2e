"""A source file with the bearings that an edit needs: parents, blocks, extents and indentation."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import cached_property, lru_cache

from ..core.faults import Span
from ..files.source import Source

Extent = tuple[int, int]
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Module


class CannotRewrite(Exception):
    pass


class Document:
    def __init__(self, source: Source) -> None:
        self.path = source.path
        self.text = source.text
        self.tree = source.tree
        self._source = source
        self._parents: dict[ast.AST, ast.AST] = {}
        self._at: dict[tuple[int, ...], ast.AST] = {}
        for node in ast.walk(self.tree):
            for child in ast.iter_child_nodes(node):
                self._parents[child] = node
            if isinstance(node, ast.expr | ast.stmt):
                self._at[self.span(node)[1:]] = node

    def span(self, node: ast.expr | ast.stmt | ast.keyword) -> Span:
        assert node.end_lineno is not None and node.end_col_offset is not None
        return Span(self.path, node.lineno, node.col_offset, node.end_lineno, node.end_col_offset)

    def node(self, span: Span) -> ast.AST:
        """The innermost node with exactly this span."""
        if span.path != self.path or span[1:] not in self._at:
            raise CannotRewrite
        return self._at[span[1:]]

    def expression(self, span: Span) -> ast.expr:
        node = self.node(span)
        if not isinstance(node, ast.expr):
            raise CannotRewrite
        return node

    def parent(self, node: ast.AST) -> ast.AST | None:
        return self._parents.get(node)

    def lineage(self, node: ast.AST) -> Iterator[ast.AST]:
        """The node and all that encloses it, innermost first."""
        current: ast.AST | None = node
        while current is not None:
            yield current
            current = self._parents.get(current)

    def statement(self, span: Span) -> ast.stmt:
        return next(node for node in self.lineage(self.node(span)) if isinstance(node, ast.stmt))

    def function(self, node: ast.AST) -> Definition:
        around = self.lineage(self._parents.get(node, node))
        return next(outer for outer in around if isinstance(outer, Definition))

    def block(self, statement: ast.stmt) -> list[ast.stmt]:
        parent = self._parents[statement]
        fields = ("body", "orelse", "finalbody")
        blocks: list[list[ast.stmt]] = [getattr(parent, field, []) for field in fields]
        return next(block for block in blocks if statement in block)

    def siblings(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        """Each statement, or what encloses it, in the innermost block that has them all."""
        lineages = [[n for n in self.lineage(s) if isinstance(n, ast.stmt)] for s in statements]
        for candidate in lineages[0]:
            block = self.block(candidate)
            found = [next((s for s in lineage if s in block), None) for lineage in lineages]
            if all(found):
                return [statement for statement in found if statement]
        raise CannotRewrite

    def encloses(self, outer: ast.AST, inner: ast.AST) -> bool:
        return outer in self.lineage(inner)

    def extent(self, node: ast.expr | ast.stmt | ast.keyword) -> Extent:
        return self._source.extent(self.span(node))

    def code(self, node: ast.expr | ast.stmt) -> str:
        start, end = self.extent(node)
        return self.text[start:end]

    def line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def line_end(self, offset: int) -> int:
        end = self.text.find("\n", offset)
        return len(self.text) if end < 0 else end

    def indentation(self, statement: ast.stmt) -> str:
        start = self.line_start(self.extent(statement)[0])
        line = self.text[start : self.line_end(start)]
        return line[: len(line) - len(line.lstrip(" \t\f"))].rpartition("\f")[2]

    def starts_line(self, statement: ast.stmt) -> bool:
        start = self.extent(statement)[0]
        line = self.line_start(start)
        return not self.text[line:start].strip() and not self.text.endswith("\\\n", 0, line)

    def ends_line(self, statement: ast.stmt) -> bool:
        end = self.extent(statement)[1]
        return bool(re.fullmatch(r"\s*;?\s*(#.*)?", self.text[end : self.line_end(end)]))

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(re.findall(r"\w+", self.text))

    def fresh_name(self, *wishes: str) -> str:
        numbered = (f"{wishes[-1]}_{number}" for number in range(2, len(self.words) + 3))
        return next(name for name in (*wishes, *numbered) if name and name not in self.words)


@lru_cache(maxsize=16)
def document_of(source: Source) -> Document:
    return Document(source)
