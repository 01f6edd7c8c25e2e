"""An attribute that `__init__` computes from trained weights is computed where it is read."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from ..core.faults import Fault
from ..core.findings import Edit, Repair
from ..files.project import Project
from ..rewrites import dataflow
from ..rewrites.document import CannotRewrite, Document
from ..rewrites.expressions import rewrite, rewritten
from ..rewrites.statements import delete, indentation_step, insert_after, unindented
from ..rewrites.transformers import Change, replace_with
from .attempts import attempt, document_at
from .noise import noise_in


def propose(project: Project, fault: Fault) -> Iterator[Repair]:
    yield from attempt(_repair, project, fault)


def _repair(project: Project, fault: Fault) -> Repair:
    document, assignment, initialiser = _assignment(project, fault)
    target = assignment.targets[0]
    assert isinstance(target, ast.Attribute)
    mentions = [
        n for n in ast.walk(document.tree) if isinstance(n, ast.Attribute) and n.attr == target.attr
    ]
    reads = [node for node in mentions if node is not target]
    if noise_in(assignment) or any(not isinstance(node.ctx, ast.Load) for node in reads):
        raise CannotRewrite
    changes, stores = _through_self(document, assignment, initialiser)
    value = rewritten(document, assignment.value, changes)
    value = unindented(document, assignment, value)
    removal = delete(document, assignment, keep_comment=True)
    if stores:
        lines = f"\n{document.indentation(assignment)}".join(stores)
        removal = Edit(document.path, *document.extent(assignment), lines)
    name = document.code(target)
    description = f"Compute `{name}` whenever it is read, from the weights as they are then."
    only_use = reads[0] if len(reads) == 1 and document.code(reads[0]) == name else None
    if (
        only_use
        and "\n" not in value
        and not _is_read_elsewhere(project, fault, document, target.attr)
    ):
        edits = rewrite(document, {only_use: replace_with(value)})
        return Repair(description, "recompute", (removal, *edits))
    step = indentation_step(document, assignment)
    body = value.replace("\n", f"\n{step}")
    getter = f"\n@property\ndef {target.attr}({document.code(target.value)}):\n{step}return {body}"
    if assignment is initialiser.body[-1]:
        # The deleted line's own line end would come between the two edits.
        removal = (
            removal._replace(start=removal.start - 1, end=removal.end - 1)
            if not removal.text
            else removal
        )
    return Repair(
        description, "recompute", (removal, insert_after(document, initialiser, [getter]))
    )


def _assignment(project: Project, fault: Fault) -> tuple[Document, ast.Assign, ast.FunctionDef]:
    """The one `self.name = ...` of an `__init__` in which all that must be rebuilt was built."""
    found: dict[ast.stmt, tuple[Document, ast.FunctionDef]] = {}
    for place in fault.rebuild:
        for span in (place.span, *(level.span for level in reversed(place.stack))):
            document = document_at(project, span)
            statement = document.statement(span)
            function = document.function(statement)
            if isinstance(function, ast.FunctionDef) and function.name == "__init__":
                found[statement] = (document, function)
                break
        else:
            raise CannotRewrite
    match list(found.items()):
        case [
            (
                ast.Assign(targets=[ast.Attribute(value=ast.Name())]) as statement,
                (document, function),
            )
        ]:
            if statement in function.body:
                return document, statement, function
    raise CannotRewrite


def _through_self(
    document: Document, assignment: ast.Assign, initialiser: ast.FunctionDef
) -> tuple[dict[ast.expr, Change], list[str]]:
    """How to read the initialiser's variables later, and the statements that must store them."""
    parameters = [arg.arg for arg in ast.walk(initialiser.args) if isinstance(arg, ast.arg)]
    variables = {*parameters[1:], *dataflow.binds(initialiser)}
    stored = {
        statement.value.id: document.code(statement.targets[0])
        for statement in initialiser.body
        if isinstance(statement, ast.Assign)
        and isinstance(statement.value, ast.Name)
        and isinstance(statement.targets[0], ast.Attribute)
    }
    names = [n for n in ast.walk(assignment.value) if isinstance(n, ast.Name) and n.id in variables]
    missing = sorted({name.id for name in names} - stored.keys())
    attributes = {getattr(node, "attr", "") for node in ast.walk(document.tree)}
    # Another local may have a graph of its own, and a module would join the parameters.
    called = {
        dataflow.variable_of(dataflow.path_of(n.func))
        for n in ast.walk(assignment)
        if isinstance(n, ast.Call)
    }
    if not set(missing) <= set(parameters) - attributes - called or (
        missing and not document.starts_line(assignment)
    ):
        raise CannotRewrite
    stored |= {name: f"{parameters[0]}.{name}" for name in missing}
    changes: dict[ast.expr, Change] = {name: replace_with(stored[name.id]) for name in names}
    return changes, [f"{stored[name]} = {name}" for name in missing]


def _is_read_elsewhere(project: Project, fault: Fault, document: Document, attribute: str) -> bool:
    places = [fault.built, fault.used]
    paths = {level.span.path for place in places for level in place.stack} | {fault.used.span.path}
    texts = [
        document_at(project, fault.used.span._replace(path=p)).text
        for p in paths
        if p != document.path and p[0] != "<"
    ]
    return any(re.search(rf"\.{attribute}\b", text) for text in texts)
