"""A source file with the bearings that an edit needs: parents, blocks, extents and indentation."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, count

from ..core.faults import Span
from ..files.source import Source

Extent = tuple[int, int]
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Module

_UNNAMED = "the value that would have to change is no expression of its own in the code"


class CannotRewrite(Exception):
    """The code rules a repair out. The message tells the user why, as a clause."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)


class ParsedFile:
    def __init__(self, source: Source) -> None:
        self.path = source.path
        self.text = source.text
        self.tree = source.tree
        self._source = source
        self._parents: dict[ast.AST, ast.AST] = {}
        self._at: dict[tuple[int | None, ...], ast.AST] = {}
        nodes: list[ast.AST] = [self.tree]
        for node in nodes:
            for child in ast.iter_child_nodes(node):
                if child._fields or isinstance(child, ast.stmt):  # operators are shared objects
                    self._parents[child] = node
                    nodes.append(child)
            if isinstance(node, (ast.expr, ast.stmt)):
                self._at[node.lineno, node.col_offset, node.end_lineno, node.end_col_offset] = node

    def span(self, node: ast.expr | ast.stmt | ast.keyword) -> Span:
        assert node.end_lineno is not None and node.end_col_offset is not None
        return Span(self.path, node.lineno, node.col_offset, node.end_lineno, node.end_col_offset)

    def at(self, span: Span) -> ast.AST | None:
        """The innermost node with exactly this span."""
        return self._at.get(span[1:])

    def node(self, span: Span) -> ast.AST:
        if span.path != self.path:
            raise CannotRewrite("the code that would have to change is spread over several files")
        if (node := self.at(span)) is None:
            raise CannotRewrite(_UNNAMED)
        return node

    def expression(self, span: Span) -> ast.expr:
        node = self.node(span)
        if not isinstance(node, ast.expr):
            raise CannotRewrite(_UNNAMED)
        return node

    def parent(self, node: ast.AST) -> ast.AST | None:
        return self._parents.get(node)

    def lineage(self, node: ast.AST) -> Iterator[ast.AST]:
        """The node and all that encloses it, innermost first."""
        current: ast.AST | None = node
        while current is not None:
            yield current
            current = self._parents.get(current)

    def statement(self, at: Span | ast.AST) -> ast.stmt:
        inner = self.node(at) if isinstance(at, Span) else at
        return next(node for node in self.lineage(inner) if isinstance(node, ast.stmt))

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
        raise CannotRewrite("the statements that would have to change share no block")

    def encloses(self, outer: ast.AST, inner: ast.AST) -> bool:
        return outer in self.lineage(inner)

    def extent(self, node: ast.expr | ast.stmt | ast.keyword) -> Extent:
        return self._source.extent(self.span(node))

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

    def indentation_step(self, statement: ast.stmt) -> str:
        """How much deeper this file indents a block, judged near `statement`."""
        for node in self.lineage(statement):
            body = getattr(node, "body", None)
            if isinstance(node, ast.stmt) and isinstance(body, list) and self.starts_line(body[0]):
                return self.indentation(body[0]).removeprefix(self.indentation(node))
        return "    "

    def line_mates(self, statement: ast.stmt) -> list[ast.stmt]:
        """The statement, and those that semicolons join to it."""
        block = self.block(statement)
        first = last = block.index(statement)
        while first and not self.starts_line(block[first]):
            first -= 1
        while last + 1 < len(block) and not self.starts_line(block[last + 1]):
            last += 1
        return block[first : last + 1]

    def is_elif(self, node: ast.stmt) -> bool:
        return isinstance(node, ast.If) and self.text.startswith("elif", self.extent(node)[0])

    def fresh_name(self, *wishes: str) -> str:
        """The first of them that is no word of the file, not even in a string."""
        words = set("".join(c if c.isalnum() or c == "_" else " " for c in self.text).split())
        numbered = (f"{wishes[-1]}_{number}" for number in count(2))
        return next(name for name in chain(wishes, numbered) if name not in words)


@lru_cache(maxsize=16)
def parsed(source: Source) -> ParsedFile:
    return ParsedFile(source)
