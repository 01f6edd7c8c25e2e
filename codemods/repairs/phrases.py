"""The program's own names and code, for a sentence about it."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from copy import deepcopy

from ..core.faults import UNREGISTERED, Span
from ..files.project import Project
from ..rewrites.parsed_file import parsed

_LONGEST_QUOTE = 48
_MOST_NAMES = 3
_UNNAMED = "a layer"


def listed(names: Iterable[str], otherwise: str = "") -> str:
    """Each as code, unless it only stands for something that has no name."""
    quoted = [name if name == _UNNAMED else f"`{name}`" for name in names if name != UNREGISTERED]
    if len(quoted) > _MOST_NAMES:
        quoted[_MOST_NAMES:] = ["more"]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]])) or otherwise


def quote(project: Project, span: Span) -> str:
    """The code on one line. A long call loses its arguments."""
    file = parsed(project.source(span.path))
    start, end = project.source(span.path).extent(span)
    text, node = file.text[start:end], file.at(span)
    if isinstance(node, ast.expr | ast.Assign | ast.AugAssign | ast.Expr):
        text = ast.unparse(node) if "\n" in text else text
        if len(text) > _LONGEST_QUOTE:
            text = ast.unparse(_WithoutArguments().visit(deepcopy(node)))
    text = text.partition("\n")[0]
    if len(text) <= _LONGEST_QUOTE:
        return text
    whole = max(text.rfind(end, 0, _LONGEST_QUOTE - 3) for end in ") ") + 1
    return text[: whole or _LONGEST_QUOTE - 3] + "..."


class _WithoutArguments(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.Call:
        has_any = bool(node.args or node.keywords)
        return ast.Call(self.visit(node.func), [ast.Constant(...)] * has_any, [])
