"""Each construct of Python 3.12 and later, spelt for 3.11 in the same lines and UTF-8 columns."""

from __future__ import annotations

import re
from itertools import accumulate, pairwise

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from .syntax import is_valid

# What libcst refuses or misplaces, with a stand-in that is as long. It sees only the stand-ins,
# and gives only positions, so a match inside a string does no harm.
_QUIRKS = (
    (r"![rsa] +(?=[:}])", " "),  # a space after a conversion
    (r"\b[tT](?=[rR]?['\"])|(?<=\b[rR])[tT](?=['\"])", "f"),  # a template string
)


def respell(code: str) -> str:
    """Returns `code` itself where libcst does not take it either."""
    plain = list(code)
    for pattern, letter in _QUIRKS:
        for match in re.finditer(pattern, code):
            plain[match.start() : match.end()] = letter * len(match[0])
    try:
        return _Respeller(code, cst.parse_module("".join(plain))).result()
    except Exception:  # libcst has many kinds of error for invalid code, and no common base
        return code


class _Respeller:
    def __init__(self, code: str, module: cst.Module) -> None:
        self._code = code
        self._module = module
        self._ranges = MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider)
        self._line_starts = [0, *accumulate(len(line) + 1 for line in code.split("\n"))]
        # One entry for each character of the code, so that offsets hold as entries are replaced.
        self._letters = list(code)

    def result(self) -> str:
        self._visit(self._module)
        return "".join(self._letters)

    def _extent(self, node: cst.CSTNode) -> tuple[int, int]:
        start, end = self._ranges[node].start, self._ranges[node].end
        return (
            self._line_starts[start.line - 1] + start.column,
            self._line_starts[end.line - 1] + end.column,
        )

    def _put(self, start: int, end: int, text: str = "") -> None:
        """Overwrites with `text` and blanks. Only the end of a line may grow."""
        first, *others = self._code[start:end].split("\n")
        room = len(first.encode()) - len(text.encode())
        lines = [text + " " * room, *(" " * len(line.encode()) for line in others)]
        if start < end:
            self._letters[start:end] = ["\\\n".join(lines)] + [""] * (end - start - 1)

    def _visit(self, node: cst.CSTNode) -> None:
        if isinstance(node, cst.FormattedString | cst.ConcatenatedString):
            self._string(node)
            return
        for child in node.children:
            self._visit(child)
        if isinstance(node, cst.TypeParameters):
            self._put(*self._extent(node))
        elif isinstance(node, cst.TypeAlias):
            self._put(self._extent(node)[0], self._extent(node.name)[1], node.name.value)
        elif isinstance(node, cst.ExceptHandler | cst.ExceptStarHandler):
            self._bare_exception_list(node.type)
        elif isinstance(node, cst.LazyImport | cst.LazyImportFrom):
            self._replace_prefix(node, r"lazy[\s\\]+(\w+)", r"\1")
        elif isinstance(node, cst.StarredDictComp):
            self._replace_prefix(node, r"\{[\s\\]*\*\*", "{")
        elif isinstance(node, cst.BaseSimpleComp):
            for child in node.children:
                if isinstance(child, cst.StarredElement):
                    self._replace_prefix(child, r"\*", "")

    def _replace_prefix(self, node: cst.CSTNode, pattern: str, template: str) -> None:
        if match := re.compile(pattern).search(self._code, *self._extent(node)):
            self._put(*match.span(), match.expand(template))

    def _bare_exception_list(self, types: cst.BaseExpression | None) -> None:
        """There is no room for brackets, so the first type stands for all."""
        if not isinstance(types, cst.Tuple) or types.lpar:
            return
        last = types.elements[-1].value
        if len(types.elements) == 2 and isinstance(last, cst.Name) and last.value.islower():
            return  # `except Error, name` is Python 2
        self._put(self._extent(types.elements[0].value)[1], self._extent(types)[1])

    def _string(self, node: cst.CSTNode) -> None:
        """Keeps the expressions in its fields, since formatting a tensor is a use of it."""
        start, end = self._extent(node)
        if is_valid(f"({self._code[start:end]})"):
            return
        parts = _string_parts(node)
        for part in parts:
            if isinstance(part, cst.FormattedString):
                self._requote(part)
        if is_valid(f"({''.join(self._letters[start:end])})"):
            return
        self._letters[start:end] = self._code[start:end]
        self._as_call(start, end, [value for part in parts for value in _field_values(part)])

    def _requote(self, string: cst.CSTNode) -> None:
        """Gives the strings within its fields the other kind of quote."""
        start, end = self._extent(string)
        outer = self._code[end - 1]
        other = "'" if outer == '"' else '"'
        for at in range(start, self._code.index(outer, start)):
            self._letters[at] = "f" if self._code[at] in "tT" else self._code[at]
        pending = _field_values(string)
        while pending:
            node = pending.pop()
            if isinstance(node, cst.SimpleString):
                first, last = self._extent(node)
                first += len(node.prefix)
                for at in range(first, last):
                    if self._code[at] in "'\"\\":
                        is_quote = not first + len(node.quote) <= at < last - len(node.quote)
                        self._letters[at] = other if is_quote else "_"
            elif isinstance(node, cst.FormattedString):
                for at in range(*self._extent(node)):
                    self._letters[at] = self._code[at].replace(outer, other)
            else:
                pending += node.children

    def _as_call(self, start: int, end: int, values: list[cst.CSTNode]) -> None:
        """Spells the string as `str([value, ...])`, or where there is no room, as a tuple."""
        extents = [self._extent_with_brackets(value) for value in values]
        if not extents:
            self._put(start, end, '""')
            return
        head, tail = self._code[start : extents[0][0]], self._code[extents[-1][1] : end]
        fits = len(head) >= len("str([") or "\n" in head
        self._put(start, extents[0][0], "str([" if fits else "(")
        for (_, after), (before, _) in pairwise(extents):
            self._put(after, before, ",")
        closing = "])" if fits else ",)"
        self._put(end - len(tail), end)
        self._letters[end - len(tail)] = self._letters[end - len(tail)].removesuffix("  ") + closing
        for value in values:
            self._visit(value)

    def _extent_with_brackets(self, node: cst.CSTNode) -> tuple[int, int]:
        if isinstance(node, cst.BaseExpression) and node.lpar:
            return self._extent(node.lpar[0])[0], self._extent(node.rpar[-1])[1]
        return self._extent(node)


def _string_parts(node: cst.CSTNode) -> list[cst.CSTNode]:
    parts: list[cst.CSTNode] = []
    while isinstance(node, cst.ConcatenatedString):
        parts.append(node.left)
        node = node.right
    return [*parts, node]


def _field_values(node: cst.CSTNode) -> list[cst.CSTNode]:
    """The expressions in a string's fields and in their format specifications, in order."""
    values: list[cst.CSTNode] = []
    for field in node.children:
        if isinstance(field, cst.FormattedStringExpression):
            values += [field.expression, *_field_values(field)]
    return values
