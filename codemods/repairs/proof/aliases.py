"""`+=` changes a tensor under all its names, and a float under one."""

from __future__ import annotations

import ast

from ...rewrites.dataflow import path_of
from ...rewrites.parsed_file import ParsedFile
from .bindings import always_binds, last_name, mentions, statements_before

_KEEPING = ("append", "insert", "add", "setdefault", "min", "max", "dict")


def changes_an_alias(file: ParsedFile, adding: ast.AugAssign) -> bool:
    """Whether the total may be added to after it has got a second name, as by `best = total`."""
    kept = [one for one in mentions(file, adding.target) if _is_kept(file, one)]
    return not all(_starts_afresh(file, one, adding) for one in kept)


def _is_kept(file: ParsedFile, mention: ast.expr) -> bool:
    if not isinstance(getattr(mention, "ctx", None), ast.Load):
        return False
    for outer in list(file.lineage(mention))[1:]:
        if isinstance(outer, ast.Call):
            return last_name(outer.func) in _KEEPING
        if isinstance(outer, ast.Return):
            return not isinstance(mention, ast.Name)
        if not isinstance(outer, ast.Tuple | ast.List | ast.Dict | ast.IfExp | ast.keyword):
            return isinstance(outer, ast.Assign | ast.AnnAssign | ast.NamedExpr | ast.Yield)
    return False


def _starts_afresh(file: ParsedFile, kept: ast.expr, adding: ast.AugAssign) -> bool:
    """It gets a new value on every way from the one to the other."""
    path, keeping = path_of(kept), file.statement(kept)
    block = file.block(keeping)
    for later in block[block.index(keeping) + 1 :]:
        if file.encloses(later, adding):
            break
        if always_binds(later, path):
            return True
    if file.function(kept) is not file.function(adding):
        return False
    start = next((s for s in statements_before(file, adding) if always_binds(s, path)), None)
    if start is None or start.lineno < keeping.lineno < adding.lineno:
        return False
    loops = (n for n in file.lineage(adding) if isinstance(n, ast.For | ast.While))
    return all(file.encloses(loop, start) for loop in loops if file.encloses(loop, kept))
