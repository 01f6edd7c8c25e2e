"""Repeating, in one method, a forward pass that another method of the class left on `self`."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ..core.faults import Fault, Place, shared_depth
from ..core.findings import Repair
from ..files.project import Project
from ..rewrites.dataflow import binds, is_attribute, reads, variable_of
from ..rewrites.document import CannotRewrite, Document
from ..rewrites.expressions import rewritten
from ..rewrites.statements import insert_before, unindented
from ..rules.rule import listed
from .attempts import attempt, document_at, in_frame
from .noise import noise_in
from .recompute import BATCH_NORM, input_changes, reason


def propose(project: Project, fault: Fault) -> Iterator[Repair]:
    if fault.rebuild and fault.backward:
        yield from attempt(_repair, project, fault)
        yield from attempt(_call_again, project, fault)


def _repair(project: Project, fault: Fault) -> Repair:
    assert fault.backward
    common = min(shared_depth(place.stack, fault.backward.stack) for place in fault.rebuild)
    document = document_at(project, in_frame(fault.used, _inside_call(fault.used, common)))

    def statement_of(place: Place) -> ast.stmt:
        return document.statement(in_frame(place, _inside_call(place, common)))

    originals = {statement_of(place) for place in fault.rebuild}
    anchor = min(document.siblings(list(map(statement_of, fault.reentries))), key=document.extent)
    source, target = document.function(next(iter(originals))), document.function(anchor)
    is_sibling = isinstance(document.parent(source), ast.ClassDef) and source is not target
    if not is_sibling or document.parent(source) is not document.parent(target):
        raise CannotRewrite
    units = _with_their_inputs(originals, source)
    variables = {
        variable_of(path) for unit in units for path in binds(unit) if not is_attribute(path)
    }
    if variables & set(map(variable_of, reads(target) | binds(target))):
        raise CannotRewrite
    changes = input_changes(document, fault, units)
    lines = [unindented(document, unit, rewritten(document, unit, changes)) for unit in units]
    names = listed(tuple(sorted(set().union(*map(binds, originals)))), "the forward pass")
    description = f"Compute {names} again where it is needed: {reason(fault)}. {BATCH_NORM}"
    return Repair(description, "recompute", (insert_before(document, anchor, lines),))


def _call_again(project: Project, fault: Fault) -> Repair:
    """`__init__` left the pass to a method without arguments, which the reader can call too."""
    document = document_at(project, fault.used.span)
    calls = {_call_in_initialiser(document, place) for place in fault.rebuild}
    anchor = min(
        document.siblings([document.statement(p.span) for p in fault.reentries]),
        key=document.extent,
    )
    call, reader = calls.pop(), document.function(anchor)
    cls = document.parent(reader)
    if calls or cls is not document.parent(document.function(call)):
        raise CannotRewrite
    code = document.code(call)
    methods = [
        node for node in getattr(cls, "body", ()) if code == f"self.{getattr(node, 'name', '')}()"
    ]
    made = (span for place in fault.creations for span in place.spans)
    if not methods or noise_in(methods[0]) or any(map(document.span(call).contains, made)):
        raise CannotRewrite
    if binds(methods[0]) & {path for path in reads(methods[0]) if is_attribute(path)}:
        raise CannotRewrite  # a second call would build on the first
    anchor = next(top for top in reader.body if document.encloses(top, anchor))
    description = f"Call `{code}` again where its result is needed: {reason(fault)}."
    return Repair(description, "recompute", (insert_before(document, anchor, [code]),))


def _call_in_initialiser(document: Document, place: Place) -> ast.stmt:
    for span in reversed(place.spans):
        if span.path == document.path:
            statement = document.statement(span)
            if getattr(document.function(statement), "name", "") == "__init__":
                return statement
    raise CannotRewrite


def _inside_call(place: Place, depth: int) -> int:
    """The depth of the first function that is called below `depth`."""
    calls = [i for i, level in enumerate(place.stack) if i >= depth and not level.is_loop]
    if not calls:
        raise CannotRewrite
    return calls[0] + 1


def _with_their_inputs(originals: set[ast.stmt], method: ast.AST) -> list[ast.stmt]:
    """The statements, and those that give the method's variables that they read."""
    body: list[ast.stmt] = getattr(method, "body", [])
    if not originals <= set(body) or getattr(method, "name", "") == "__init__":
        raise CannotRewrite
    parameters = [node.arg for node in ast.walk(method) if isinstance(node, ast.arg)]
    variables = {*parameters[1:], *(path for path in binds(method) if path.isidentifier())}
    units: list[ast.stmt] = []
    missing: set[str] = set()
    for statement in reversed(body):
        if statement in originals or missing & binds(statement):
            made, taken = binds(statement), reads(statement)
            is_repeatable = isinstance(statement, ast.Assign) and not noise_in(statement)
            if not is_repeatable or any(not path.isidentifier() for path in made & taken):
                raise CannotRewrite
            units.insert(0, statement)
            missing = (missing - made) | (set(map(variable_of, taken)) & variables)
    if missing:
        raise CannotRewrite
    return units
