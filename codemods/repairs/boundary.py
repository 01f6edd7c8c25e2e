"""Cutting or resetting carried state between one step and the next."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ..core.faults import DRIVER, Fault, Place
from ..core.findings import Edit, Repair
from ..files.project import Project
from ..rewrites import dataflow
from ..rewrites.document import CannotRewrite, Document
from ..rewrites.statements import delete, insert_after, insert_before, unindented
from ..rules.rule import listed
from . import detach, emptying
from .attempts import attempt, document_at, statement_in_frame
from .grad_mode import without_autograd
from .holders import detaching, with_helper


def propose(project: Project, fault: Fault) -> Iterator[Repair]:
    if fault.lists_terms:
        yield from attempt(emptying.lists_of_terms, project, fault)
        return
    yield from attempt(emptying.misspelt_reset, project, fault)
    for reset in fault.resets:
        yield from attempt(_as_elsewhere, project, fault, reset)
    if any(not _encloses_loop(fault, reset) for reset in fault.resets):
        return  # detaching would let one batch's state leak into the next
    near = [cuts for cuts in fault.cuts if all(cut.depth == 0 for cut in cuts)]
    # Where nothing is trained, the functions that the loop calls may serve a program that trains.
    far = [cuts for cuts in fault.cuts if cuts not in near and not fault.never_sent]
    is_simple = all(
        holder.expression.isidentifier() and holder.shape in ("tensor", "tuple:tensor")
        for holder in fault.holders
    )
    for cuts in near[:1]:
        yield from detach.with_cuts(project, fault, cuts)
    yield from _between_steps(project, fault, by_helper=True)
    if fault.never_sent and fault.holders and not any(holder.as_leaf for holder in fault.holders):
        yield from attempt(_never_built, project, fault)
    if is_simple:
        yield from _between_steps(project, fault)
    for cuts in near[1:] + far:
        yield from detach.with_cuts(project, fault, cuts)
    if not is_simple:
        yield from _between_steps(project, fault)


def _encloses_loop(fault: Fault, reset: Place) -> bool:
    return bool(fault.loop and reset.stack[-1].span.contains(fault.loop)) or any(
        level.span == reset.stack[-1].span for level in fault.used.stack
    )


def _between_steps(project: Project, fault: Fault, by_helper: bool = False) -> Iterator[Repair]:
    if not fault.holders:
        return
    # Where one backward covers several turns, only the place after it is a boundary.
    for where in ("step",) if fault.spans_turns else ("branch", "step", "end", "start", "None"):
        yield from attempt(_detach_holders, project, fault, where, by_helper)
    for may_be_none in () if fault.spans_turns or by_helper else (False, True):
        yield from attempt(_detach_in_callback, project, fault, may_be_none)


def _loop_of(project: Project, fault: Fault) -> tuple[Document, ast.For | ast.While]:
    if fault.loop is None:
        raise CannotRewrite
    document = document_at(project, fault.loop)
    loop = document.node(fault.loop)
    if not isinstance(loop, ast.For | ast.While):
        raise CannotRewrite
    return document, loop


def _after_step(document: Document, fault: Fault, loop: ast.For | ast.While) -> ast.stmt:
    """The statement of the loop that ends one backward's span."""
    if fault.backward is None:
        raise CannotRewrite
    statements = []
    for place in (fault.backward, fault.step):
        depths = (
            [d for d, level in enumerate(place.stack) if level.span == fault.loop] if place else []
        )
        if place and depths:
            statements.append(statement_in_frame(document, place, depths[-1]))
    if not statements:
        raise CannotRewrite
    # A backward under a condition ends the span only there; a step under one does not extend it.
    block = document.block(document.siblings(statements)[0])
    if statements[0] not in block and isinstance(
        document.parent(statements[0]), ast.For | ast.While
    ):
        block = loop.body
    found = [node for s in statements for node in document.lineage(s) if node in block]
    return max(found, key=block.index)


def _setter(fault: Fault, loop: ast.For | ast.While) -> ast.stmt:
    """The one statement of the loop that computes the state."""
    names = {holder.expression for holder in fault.holders}
    setters = [
        statement
        for statement in ast.walk(loop)
        if isinstance(statement, ast.Assign)
        and isinstance(statement.value, ast.Call)
        and names & dataflow.binds(statement)
    ]
    if len(setters) != 1 or not names <= dataflow.binds(setters[0]):
        raise CannotRewrite
    return setters[0]


def _in_branch(document: Document, fault: Fault, loop: ast.For | ast.While) -> ast.stmt:
    """The statement that computes the state, where only one branch of the loop has any."""
    setter, names = _setter(fault, loop), {holder.expression for holder in fault.holders}
    branch = document.parent(setter)
    later = [s for s in ast.walk(loop) if isinstance(s, ast.stmt) and s.lineno > setter.lineno]
    is_read_later = any(names & dataflow.reads(statement) for statement in later)
    if not isinstance(branch, ast.If) or branch not in loop.body or is_read_later:
        raise CannotRewrite
    return setter


def _never_built(project: Project, fault: Fault) -> Repair:
    document, loop = _loop_of(project, fault)
    return without_autograd(document, _setter(fault, loop))


def _detach_holders(project: Project, fault: Fault, where: str, by_helper: bool) -> Repair:
    document, loop = _loop_of(project, fault)
    if by_helper:
        lines = [with_helper(document, holder) for holder in fault.holders]
    else:
        lines = [detaching(holder, may_be_none=where == "None") for holder in fault.holders]
    if where in ("start", "None"):
        edit = insert_before(document, loop.body[0], lines)
    elif where == "end":
        edit = insert_after(document, loop.body[-1], lines)
    else:
        find_anchor = _in_branch if where == "branch" else _after_step
        edit = insert_after(document, find_anchor(document, fault, loop), lines)
    return _detached_between_steps(fault, edit)


def _detach_in_callback(project: Project, fault: Fault, may_be_none: bool) -> Repair:
    """Where the loop is out of sight, the method that it calls is the loop's body."""
    stack = fault.used.stack
    depths = [d for d, level in enumerate(stack[:-1]) if level.is_loop and level.span == fault.loop]
    calls = [stack[depth + 1].span for depth in depths]
    if not calls or (calls[-1] != fault.loop and calls[-1].path != DRIVER):
        raise CannotRewrite
    span = fault.used.at(depths[-1] + 2)
    document = document_at(project, span)
    statement = document.statement(span)
    method = document.function(statement)
    if not isinstance(method, ast.FunctionDef) or not method.args.args:
        raise CannotRewrite
    subject = f"{method.args.args[0].arg}."
    if not all(holder.expression.startswith(subject) for holder in fault.holders):
        raise CannotRewrite
    anchor = next(s for s in method.body if s in document.lineage(statement))
    lines = [detaching(holder, may_be_none) for holder in fault.holders]
    return _detached_between_steps(fault, insert_before(document, anchor, lines))


def _detached_between_steps(fault: Fault, edit: Edit) -> Repair:
    names = listed(tuple(holder.expression for holder in fault.holders), "")
    description = f"Detach {names} between steps: the values pass on, and their graph does not."
    return Repair(description, "cut", (edit,))


def _as_elsewhere(project: Project, fault: Fault, reset: Place) -> Repair:
    document, loop = _loop_of(project, fault)
    theirs = document_at(project, reset.span)
    statement = theirs.statement(reset.span)
    if not isinstance(statement, ast.Expr | ast.Assign):
        raise CannotRewrite
    scope = document.function(loop)
    known = dataflow.reads(scope) | dataflow.binds(scope)
    if theirs.path == document.path:
        known |= {getattr(node, "name", "") for node in document.tree.body}
        known |= {
            a.asname or a.name
            for n in document.tree.body
            for a in getattr(n, "names", ())
            if isinstance(a, ast.alias)
        }
    names = set(map(dataflow.variable_of, dataflow.reads(statement) | dataflow.binds(statement)))
    if not names <= set(map(dataflow.variable_of, known)):
        raise CannotRewrite
    code = unindented(theirs, statement, theirs.code(statement))
    edits = [insert_after(document, _after_step(document, fault, loop), [code])]
    if not _encloses_loop(fault, reset):
        description = (
            f"Reset the state after every step with `{code}`, as the project does elsewhere."
        )
        return Repair(description, "reset", tuple(edits))
    block = document.block(loop)
    if statement in block and block.index(statement) == block.index(loop) + 1:
        edits.append(delete(document, statement, keep_comment=True))
    return Repair(f"Cut the state after every step with `{code}`.", "cut", tuple(edits))
