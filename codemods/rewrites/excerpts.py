"""libcst's tree of the lines around one statement. A whole file would take it too long, and it
does not give every file back byte for byte."""

from __future__ import annotations

import ast
from functools import lru_cache
from itertools import accumulate

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from ..core.findings import Edit
from .parsed_file import CannotRewrite, Extent, ParsedFile

_STATEMENTS = (cst.BaseSmallStatement, cst.BaseCompoundStatement)
_UNUSUAL = "the statement is laid out in a way that gradmend cannot rewrite byte for byte"


class Excerpt:
    """Whole lines of a file. Its extents count in the code that libcst gives for them."""

    def __init__(self, file: ParsedFile, start: int, end: int, indentation: str) -> None:
        # After a statement of the same depth, the lines parse as they do in their own place.
        frame = ("if _:\n" if indentation else "") + indentation + "pass\n"
        lines = frame + file.text[start:end] + "\n"
        try:
            self.module = cst.parse_module(lines)
        except cst.ParserSyntaxError:
            raise CannotRewrite(_UNUSUAL) from None
        self._code, self._start = self.module.code, len(frame)
        self.file, self.extents = file, _extents(self.module, self._code)
        # Where each character is in the file: libcst drops some blanks, as in `except E :`.
        self._offsets: list[int] = []
        for offset, character in enumerate(lines, start - len(frame)):
            if self._code.startswith(character, len(self._offsets)):
                self._offsets.append(offset)
            elif not character.isspace():
                raise CannotRewrite(_UNUSUAL)

    def statement(self, node: ast.stmt) -> cst.CSTNode:
        """libcst's node for one of `ast`."""
        wanted = self.file.extent(node)[0]
        for found, (start, _) in self.extents.items():
            if isinstance(found, _STATEMENTS) and self._offsets[start] == wanted:
                return found
        raise CannotRewrite(_UNUSUAL)

    def expression(self, node: ast.expr) -> cst.BaseExpression:
        wanted = self.file.extent(node)
        # For `ast`, a tuple's or a generator's parentheses are part of it.
        depth = isinstance(node, ast.Tuple | ast.GeneratorExp)
        for found in self.extents:
            if isinstance(found, cst.BaseExpression):
                start, end = self.enclosed(found, min(depth, len(found.lpar)))
                if (self._offsets[start], self._offsets[end - 1] + 1) == wanted:
                    return found
        raise CannotRewrite(_UNUSUAL)

    def enclosed(self, node: cst.BaseExpression, depth: int) -> Extent:
        """Its extent with that many pairs of its parentheses."""
        if not depth:
            return self.extents[node]
        return self.extents[node.lpar[-depth]][0], self.extents[node.rpar[depth - 1]][1]

    def edits_within(self, extent: Extent, new: cst.Module) -> list[Edit]:
        """The least edits that give `new`, which differs only inside `extent`."""
        start, end = extent
        old, text = self._code[start:end], new.code[start : end - len(self._code)]
        if (inner := text.find(old)) < 0:
            return self._edit(start, old, text)
        return self._edit(start, "", text[:inner]) + self._edit(end, "", text[inner + len(old) :])

    def edits_around(self, kept: list[tuple[Extent, cst.CSTNode]], new: cst.Module) -> list[Edit]:
        """The least edits that give `new`. None reaches into a statement that is `kept`, with its
        old extent and its new node, so that other repairs may."""
        code = new.code
        extents = _extents(new, code) if kept else {}
        places = [(start, extents[node][0], end - start) for (start, end), node in kept]
        edits, old_start, new_start = [], self._start, self._start
        for old_end, new_end, length in (*places, (len(self._code), len(code), 0)):
            edits += self._edit(old_start, self._code[old_start:old_end], code[new_start:new_end])
            old_start, new_start = old_end + length, new_end + length
        return edits

    def _edit(self, at: int, old: str, new: str) -> list[Edit]:
        if old == new:
            return []
        tail = _common_start(old[::-1], new[::-1])
        head = _common_start(old[: len(old) - tail], new[: len(new) - tail])
        start, end = (self._offsets[index - 1] + 1 for index in (at + head, at + len(old) - tail))
        end = min(end, len(self.file.text))
        return [Edit(self.file.path, start, end, new[head : len(new) - tail])]


def _extents(module: cst.Module, code: str) -> dict[cst.CSTNode, Extent]:
    starts = [0, 0, *accumulate(len(line) + 1 for line in code.split("\n"))]
    ranges = MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider)
    return {
        node: (starts[at.start.line] + at.start.column, starts[at.end.line] + at.end.column)
        for node, at in ranges.items()
    }


def _common_start(first: str, second: str) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))


def excerpt_around(file: ParsedFile, node: ast.expr | ast.stmt) -> Excerpt:
    """The fewest lines that hold the node and parse by themselves."""
    line = file.line_mates(file.statement(node))
    while line[0] is not file.tree.body[0] and (
        file.is_elif(line[0]) or not file.starts_line(line[0])
    ):
        line = file.line_mates(file.statement(file.parent(line[0]) or line[0]))
    first = [*getattr(line[0], "decorator_list", ()), line[0]][0]
    start, end = file.line_start(file.extent(first)[0]), file.line_end(file.extent(line[-1])[1])
    return _excerpt(file, start, end, file.indentation(line[0]))


_excerpt = lru_cache(maxsize=64)(Excerpt)
