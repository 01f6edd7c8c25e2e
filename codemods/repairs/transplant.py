"""Repeating, in one method, a forward pass that another method of the class left on `self`."""

from __future__ import annotations

import ast

from ..core.faults import Place, Reuse, shared_depth
from ..files.project import Project
from ..rewrites.changes import Copy, Insert
from ..rewrites.dataflow import binds, is_attribute, reads, variable_of
from ..rewrites.parsed_file import CannotRewrite, ParsedFile
from .noise import Noise
from .phrases import listed
from .proposals import Attempts, Proposal, attempt, file_at, in_frame
from .recompute import input_changes, reason, statistics_caveat


def propose(project: Project, fault: Reuse) -> Attempts:
    if fault.rebuild.places:
        yield from attempt(_repair, project, fault)
        yield from attempt(_call_again, project, fault)


def _repair(project: Project, fault: Reuse) -> Proposal | None:
    common = min(shared_depth(place.stack, fault.backward.stack) for place in fault.rebuild.places)
    places = (fault.used, *fault.rebuild.places, *fault.rebuild.reentries)
    if not all(_inside_call(place, common) for place in places):
        return None
    file = file_at(project, in_frame(fault.used, _inside_call(fault.used, common)))

    def statement_of(place: Place) -> ast.stmt:
        return file.statement(in_frame(place, _inside_call(place, common)))

    originals = {statement_of(place) for place in fault.rebuild.places}
    anchor = min(file.siblings(list(map(statement_of, fault.rebuild.reentries))), key=file.extent)
    source, target = file.function(next(iter(originals))), file.function(anchor)
    is_sibling = isinstance(file.parent(source), ast.ClassDef) and source is not target
    if not is_sibling or file.parent(source) is not file.parent(target):
        return None
    noise = Noise(project, fault, file)
    units = _with_their_inputs(originals, source, noise)
    variables = {
        variable_of(path) for unit in units for path in binds(unit) if not is_attribute(path)
    }
    if variables & set(map(variable_of, reads(target) | binds(target))):
        raise CannotRewrite("the two methods use the same variable names for different things")
    changes = input_changes(file, fault, units, noise)
    lines = [Copy(file, unit, changes) for unit in units]
    names = listed(sorted(set().union(*map(binds, originals))), "the forward pass")
    description = f"Compute {names} again where it is needed: {reason(fault)}."
    description += statistics_caveat(project, fault)
    return Proposal(description, "recompute", [Insert(file, anchor, lines)])


def _call_again(project: Project, fault: Reuse) -> Proposal | None:
    """`__init__` left the pass to a method without arguments, which the reader can call too."""
    file = file_at(project, fault.used.span)
    calls = {_call_in_initialiser(file, place) for place in fault.rebuild.places}
    anchor = min(
        file.siblings([file.statement(p.span) for p in fault.rebuild.reentries]),
        key=file.extent,
    )
    call, reader = calls.pop(), file.function(anchor)
    cls = file.parent(reader)
    if calls or call is None or cls is not file.parent(file.function(call)):
        return None
    code = ast.unparse(call)
    match call:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name("self"), name), [], [])):
            methods = [n for n in getattr(cls, "body", ()) if getattr(n, "name", "") == name]
        case _:
            return None
    made = (span for place in fault.rebuild.creations for span in place.spans)
    if (
        not methods
        or Noise(project, fault, file).within(methods[0])
        or any(map(file.span(call).contains, made))
    ):
        raise CannotRewrite(f"`{code}` may create parameters or draw random numbers again")
    if binds(methods[0]) & {path for path in reads(methods[0]) if is_attribute(path)}:
        raise CannotRewrite(f"a second call of `{code}` would build on the first")
    anchor = next(top for top in reader.body if file.encloses(top, anchor))
    description = f"Call `{code}` again where its result is needed: {reason(fault)}."
    return Proposal(description, "recompute", [Insert(file, anchor, [Copy(file, call)])])


def _call_in_initialiser(file: ParsedFile, place: Place) -> ast.stmt | None:
    for span in reversed(place.spans):
        if span.path == file.path:
            statement = file.statement(span)
            if getattr(file.function(statement), "name", "") == "__init__":
                return statement
    return None


def _inside_call(place: Place, depth: int) -> int:
    """The depth of the first function that is called below `depth`; 0 if there is none."""
    calls = (i for i, level in enumerate(place.stack, 1) if i > depth and not level.is_loop)
    return next(calls, 0)


def _with_their_inputs(originals: set[ast.stmt], method: ast.AST, noise: Noise) -> list[ast.stmt]:
    """The statements, and those that give the method's variables that they read."""
    body: list[ast.stmt] = getattr(method, "body", [])
    if not originals <= set(body) or getattr(method, "name", "") == "__init__":
        raise CannotRewrite("another method computes the value, under a condition or only once")
    parameters = [node.arg for node in ast.walk(method) if isinstance(node, ast.arg)]
    variables = {*parameters[1:], *(path for path in binds(method) if path.isidentifier())}
    units: list[ast.stmt] = []
    missing: set[str] = set()
    for statement in reversed(body):
        if statement in originals or missing & binds(statement):
            made, taken = binds(statement), reads(statement)
            is_repeatable = isinstance(statement, ast.Assign) and not noise.within(statement)
            if not is_repeatable or any(not path.isidentifier() for path in made & taken):
                raise CannotRewrite("the forward pass changes state or draws random numbers")
            units.insert(0, statement)
            missing = (missing - made) | (set(map(variable_of, taken)) & variables)
    if missing:
        raise CannotRewrite(f"only the method that computes it has {listed(sorted(missing))}")
    return units
