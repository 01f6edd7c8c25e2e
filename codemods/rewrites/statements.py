"""Inserting, copying and deleting statements."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable

from ..core.findings import Edit
from .document import CannotRewrite, Document

_COMPOUND = re.compile(r"(for|if|with|while|def|@)\b|@")


def insert_before(document: Document, anchor: ast.stmt, statements: Iterable[str]) -> Edit:
    """The statements come without indentation, as `detached` gives them."""
    start = document.extent(anchor)[0]
    if document.text.startswith("elif", start) and isinstance(anchor, ast.If):
        raise CannotRewrite
    if not document.starts_line(anchor):
        return Edit(document.path, start, start, "".join(f"{_inline(s)}; " for s in statements))
    start = document.line_start(start)
    lines = _indented(statements, document.indentation(anchor))
    return Edit(document.path, start, start, "".join(f"{line}\n" for line in lines))


def insert_after(document: Document, anchor: ast.stmt, statements: Iterable[str]) -> Edit:
    end = document.extent(anchor)[1]
    first = document.block(anchor)[0]
    if not (document.starts_line(first) and document.ends_line(anchor)):
        return Edit(document.path, end, end, "".join(f"; {_inline(s)}" for s in statements))
    end = document.line_end(end)
    lines = _indented(statements, document.indentation(first))
    return Edit(document.path, end, end, "".join(f"\n{line}" for line in lines))


def _inline(statement: str) -> str:
    if _COMPOUND.match(statement) or "#" in statement.rpartition("\n")[2]:
        raise CannotRewrite
    return statement


def _indented(statements: Iterable[str], indentation: str) -> list[str]:
    lines = (line for statement in statements for line in statement.split("\n"))
    return [indentation + line if line else line for line in lines]


def unindented(document: Document, statement: ast.stmt, code: str) -> str:
    """`code`, a version of the statement, made ready to be placed at any depth."""
    for node in ast.walk(statement):
        is_text = isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
        if is_text and "\n" in document.code(node):  # type: ignore[arg-type]
            raise CannotRewrite
    indentation = document.indentation(statement)
    return "\n".join(line.removeprefix(indentation) for line in code.split("\n"))


def trailing_comment(document: Document, statement: ast.stmt) -> str:
    end = document.extent(statement)[1]
    rest = document.text[end : document.line_end(end)]
    return rest if is_alone(document, statement) and "#" in rest else ""


def is_alone(document: Document, statement: ast.stmt) -> bool:
    return document.starts_line(statement) and document.ends_line(statement)


def delete(document: Document, statement: ast.stmt, keep_comment: bool = False) -> Edit:
    start, end = document.extent(statement)
    block = document.block(statement)
    position = block.index(statement)
    if len(block) == 1:
        return Edit(document.path, start, end, "pass")
    if not document.ends_line(statement):
        return Edit(document.path, start, document.extent(block[position + 1])[0], "")
    if not document.starts_line(statement):
        return Edit(document.path, document.extent(block[position - 1])[1], end, "")
    if keep_comment and trailing_comment(document, statement):
        return Edit(document.path, start, document.text.index("#", end), "")
    end = min(document.line_end(end) + 1, len(document.text))
    return Edit(document.path, document.line_start(start), end, "")


def unwrap(document: Document, compound: ast.If | ast.With, tail: list[ast.stmt]) -> Edit:
    """Take the last statements of its body out of it. With all of them, its head goes too."""
    if not (document.starts_line(compound) and all(is_alone(document, s) for s in tail)):
        raise CannotRewrite
    start = document.line_start(document.extent(tail[0])[0])
    end = document.line_end(document.extent(tail[-1])[1])
    head = document.line_start(document.extent(compound)[0])
    if tail == compound.body and (
        "#" in document.text[head:start] or "elif" in document.text[head:start]
    ):
        raise CannotRewrite
    lines = document.text[start:end]
    for statement in tail:
        unindented(document, statement, "")  # refuses strings that span lines
    inner, outer = document.indentation(tail[0]), document.indentation(compound)
    text = "\n".join(
        outer + line.removeprefix(inner) if line else line for line in lines.split("\n")
    )
    return Edit(document.path, head if tail == compound.body else start, end, text)


def indentation_step(document: Document, statement: ast.stmt) -> str:
    """How much deeper this file indents a block, judged near `statement`."""
    for node in document.lineage(statement):
        body = getattr(node, "body", None)
        if isinstance(node, ast.stmt) and isinstance(body, list) and document.starts_line(body[0]):
            return document.indentation(body[0]).removeprefix(document.indentation(node))
    return "    "
