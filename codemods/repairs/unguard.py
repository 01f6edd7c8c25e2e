"""A value that `if cache is None:` computes once from trained weights is computed every time."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ..core.faults import Fault, Place
from ..core.findings import Repair
from ..files.project import Project
from ..rewrites.dataflow import binds, path_of
from ..rewrites.document import CannotRewrite, Document
from ..rewrites.statements import unwrap
from .attempts import attempt, document_at
from .noise import noise_in
from .recompute import reason


def propose(project: Project, fault: Fault) -> Iterator[Repair]:
    if fault.rebuild:
        yield from attempt(_repair, project, fault)


def _repair(project: Project, fault: Fault) -> Repair:
    guards = {_guard_around(project, place) for place in fault.rebuild}
    if len(guards) != 1:
        raise CannotRewrite
    document, guard = guards.pop()
    made = (span for place in fault.creations for span in place.spans)
    if noise_in(guard) or any(map(document.span(guard).contains, made)):
        raise CannotRewrite
    description = f"Compute `{_tested(guard)}` on every call: {reason(fault)}."
    return Repair(description, "recompute", (unwrap(document, guard, guard.body),))


def _guard_around(project: Project, place: Place) -> tuple[Document, ast.If]:
    for span in reversed(place.spans):
        document = document_at(project, span)
        guard = document.parent(document.statement(span))
        if isinstance(guard, ast.If) and not guard.orelse and _tested(guard) in binds(guard):
            if all(isinstance(statement, ast.Assign) for statement in guard.body):
                return document, guard
            break
    raise CannotRewrite


def _tested(guard: ast.If) -> str:
    match guard.test:
        case ast.Compare(left=cache, ops=[ast.Is()], comparators=[ast.Constant(value=None)]):
            return path_of(cache)
    return ""
