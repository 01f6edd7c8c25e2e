"""A value that `if cache is None:` computes once from trained weights is computed every time."""

from __future__ import annotations

import ast

from ..core.faults import Place, Reuse
from ..files.project import Project
from ..rewrites.changes import Lift
from ..rewrites.dataflow import binds, path_of
from ..rewrites.parsed_file import CannotRewrite, ParsedFile
from .noise import Noise
from .proposals import Attempts, Proposal, attempt, file_at
from .recompute import reason


def propose(project: Project, fault: Reuse) -> Attempts:
    if fault.rebuild.places:
        yield from attempt(_repair, project, fault)


def _repair(project: Project, fault: Reuse) -> Proposal | None:
    guards = {_guard_around(project, place) for place in fault.rebuild.places}
    if len(guards) != 1 or not (found := guards.pop()):
        return None
    file, guard = found
    made = (span for place in fault.rebuild.creations for span in place.spans)
    if Noise(project, fault, file).within(guard) or any(map(file.span(guard).contains, made)):
        raise CannotRewrite("filling the cache also creates parameters or draws random numbers")
    description = f"Compute `{_tested(guard)}` on every call: {reason(fault)}."
    return Proposal(description, "recompute", [Lift(file, guard, len(guard.body))])


def _guard_around(project: Project, place: Place) -> tuple[ParsedFile, ast.If] | None:
    for span in reversed(place.spans):
        file = file_at(project, span)
        guard = file.parent(file.statement(span))
        if isinstance(guard, ast.If) and not guard.orelse and _tested(guard) in binds(guard):
            if all(isinstance(statement, ast.Assign) for statement in guard.body):
                return file, guard
            break
    return None


def _tested(guard: ast.If) -> str:
    match guard.test:
        case ast.Compare(left=cache, ops=[ast.Is()], comparators=[ast.Constant(value=None)]):
            return path_of(cache)
    return ""
