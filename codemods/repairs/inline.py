"""An attribute that `__init__` computes from trained weights is computed where it is read."""

from __future__ import annotations

import ast

from ..core.faults import DRIVER, Reuse
from ..files.project import Project
from ..rewrites.changes import Copy, Insert, Remove, Replace, Substitute, Template
from ..rewrites.dataflow import binds, path_of, variable_of
from ..rewrites.parsed_file import CannotRewrite, ParsedFile
from .noise import Noise
from .phrases import listed
from .proposals import Attempts, Proposal, attempt, file_at

_PROPERTY = "@property\ndef NAME(SELF):\n    return VALUE\n"


def propose(project: Project, fault: Reuse) -> Attempts:
    yield from attempt(_repair, project, fault)


def _repair(project: Project, fault: Reuse) -> Proposal | None:
    if not (found := _assignment(project, fault)):
        return None
    file, assignment, initialiser = found
    target = assignment.targets[0]
    assert isinstance(target, ast.Attribute)
    name = path_of(target)
    uses = [node for node in _mentions(file, target.attr) if node is not target]
    if Noise(project, fault, file).within(assignment):
        raise CannotRewrite(f"`{name}` is drawn at random, and would differ each time it is read")
    if any(not isinstance(node.ctx, ast.Load) for node in uses):
        raise CannotRewrite(f"`{name}` is also assigned elsewhere, so it cannot become a property")
    through_self, stores = _through_self(file, assignment, initialiser)
    value = Copy(file, assignment.value, through_self)
    removal = Replace(file, assignment, stores) if stores else Remove(file, assignment)
    description = f"Compute `{name}` whenever it is read, from the parameters as they are then."
    is_short = assignment.value.lineno == assignment.value.end_lineno
    is_read_once = [ast.unparse(use) for use in uses] == [name]
    if is_short and is_read_once and not _is_read_elsewhere(project, fault, file, target.attr):
        return Proposal(description, "recompute", [removal, Substitute(file, uses[0], value)])
    getter = Template(_PROPERTY, NAME=target.attr, SELF=variable_of(name), VALUE=value)
    insertion = Insert(file, initialiser, [getter], after=True)
    return Proposal(description, "recompute", [removal, insertion])


def _mentions(file: ParsedFile, attribute: str) -> list[ast.Attribute]:
    return [n for n in ast.walk(file.tree) if isinstance(n, ast.Attribute) and n.attr == attribute]


def _assignment(
    project: Project, fault: Reuse
) -> tuple[ParsedFile, ast.Assign, ast.FunctionDef] | None:
    """The one `self.name = ...` of an `__init__` in which all that must be rebuilt was built."""
    found: dict[ast.stmt, tuple[ParsedFile, ast.FunctionDef]] = {}
    for place in fault.rebuild.places:
        for span in (place.span, *(level.span for level in reversed(place.stack))):
            file = file_at(project, span)
            statement = file.statement(span)
            function = file.function(statement)
            if isinstance(function, ast.FunctionDef) and function.name == "__init__":
                found[statement] = (file, function)
                break
        else:
            return None
    match list(found.items()):
        case []:
            return None
        case [
            (
                ast.Assign(targets=[ast.Attribute(value=ast.Name())]) as statement,
                (file, function),
            )
        ]:
            if statement in function.body:
                return file, statement, function
    raise CannotRewrite("`__init__` builds the value in more than one plain `self.name = ...`")


def _through_self(
    file: ParsedFile, assignment: ast.Assign, initialiser: ast.FunctionDef
) -> tuple[list[Substitute], list[Template]]:
    """How to read the initialiser's variables later, and the statements that must store them."""
    parameters = [arg.arg for arg in ast.walk(initialiser.args) if isinstance(arg, ast.arg)]
    variables = {*parameters[1:], *binds(initialiser)}
    stored = {
        statement.value.id: path_of(statement.targets[0])
        for statement in initialiser.body
        if isinstance(statement, ast.Assign)
        and isinstance(statement.value, ast.Name)
        and isinstance(statement.targets[0], ast.Attribute)
    }
    names = [n for n in ast.walk(assignment.value) if isinstance(n, ast.Name) and n.id in variables]
    missing = sorted({name.id for name in names} - stored.keys())
    attributes = {getattr(node, "attr", "") for node in ast.walk(file.tree)}
    # Another local may have a graph of its own, and a module would join the parameters.
    called = {variable_of(path_of(n.func)) for n in ast.walk(assignment) if isinstance(n, ast.Call)}
    if unkept := set(missing) - (set(parameters) - attributes - called):
        raise CannotRewrite(f"the value needs {listed(sorted(unkept))}, which only `__init__` has")
    stored |= {name: ast.unparse(ast.Attribute(ast.Name(parameters[0]), name)) for name in missing}
    stores = [Template("KEPT = NAME", KEPT=stored[name], NAME=name) for name in missing]
    return [Substitute(file, name, stored[name.id]) for name in names], stores


def _is_read_elsewhere(project: Project, fault: Reuse, file: ParsedFile, attribute: str) -> bool:
    spans = [fault.used.span, *(level.span for level in (*fault.built.stack, *fault.used.stack))]
    others = {file_at(project, span) for span in spans if span.path not in (file.path, DRIVER)}
    return any(_mentions(other, attribute) for other in others)
