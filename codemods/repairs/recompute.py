"""Running a forward pass again, or later, so that the backward meets a graph of its own."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ..core.faults import Fault, Place, shared_depth
from ..core.findings import Edit, Repair
from ..files.project import Project
from ..rewrites import dataflow
from ..rewrites.dataflow import overlap, reads, writes
from ..rewrites.document import CannotRewrite, Document
from ..rewrites.expressions import rewrite, rewritten
from ..rewrites.statements import delete, insert_before, trailing_comment, unindented
from ..rewrites.transformers import Change, call_methods, replace_with
from ..rules.rule import listed
from .attempts import attempt, document_at, in_frame
from .noise import noise_in
from .relocation import Relocation, units_of
from .uncut import uncut

BATCH_NORM = "A second pass also updates BatchNorm statistics."


def propose(project: Project, fault: Fault) -> Iterator[Repair]:
    anchors: tuple[str, ...] = ("reentry", "inner", "first read")
    if fault.route == "reused":
        anchors = ("first read", "reentry", "inner", "closure")
    for anchor in anchors:
        if fault.leaks:
            yield from attempt(_repair, project, fault, anchor, True)
        yield from attempt(_repair, project, fault, anchor, False)


def _repair(project: Project, fault: Fault, where: str, spares: bool) -> Repair:
    places = [place for place in fault.rebuild if not (spares and place in fault.spared)]
    if not places or fault.backward is None:
        raise CannotRewrite
    depth = min(shared_depth(place.stack, fault.backward.stack) for place in places)
    if any(_is_in_earlier_turn(place, fault.backward) for place in places):
        raise CannotRewrite
    if where == "closure":
        depth, where = _depth_of_factory(project, fault, places), "inner"
    document = document_at(project, in_frame(places[0], depth))
    originals = [document.statement(in_frame(place, depth)) for place in places]
    anchor = _anchor(document, fault, depth, where, originals)
    units = units_of(document, originals, anchor)
    # A statement that also makes the weights, or trains them, must not run twice.
    for event in filter(None, (fault.spent, fault.step, *fault.creations)):
        if any(document.span(unit).contains(span) for unit in units for span in event.spans):
            raise CannotRewrite
    plan = Relocation(document, units, anchor)
    changes = input_changes(document, fault, units)
    edits: list[Edit] = []
    in_original: dict[ast.expr, Change] = {}
    if spares:
        in_original = {document.expression(span): call_methods("detach") for span in fault.leaks}
        if not all(any(document.encloses(u, n) for u in plan.copied) for n in in_original):
            raise CannotRewrite
    for unit in units:
        if unit in plan.copied or plan.enters_loop:
            edits += _draw_once(document, unit, changes, in_original if unit in plan.copied else {})
    edits += rewrite(document, in_original)
    lines = []
    for unit in units:
        code = unindented(document, unit, rewritten(document, unit, changes))
        if unit not in plan.copied:
            code += trailing_comment(document, unit)
            edits.append(delete(document, unit))
        lines.append((unit, code))
    edits.append(insert_before(document, anchor, plan.in_their_contexts(lines)))
    return Repair(_description(fault, plan, spares), "recompute", tuple(edits))


def _depth_of_factory(project: Project, fault: Fault, places: list[Place]) -> int:
    """Of the function that has returned, and left its result to a closure that it defined."""
    common = min(shared_depth(place.stack, places[0].stack) for place in places)
    for depth in range(common, 0, -1):
        span = in_frame(places[0], depth)
        document = document_at(project, span)
        function = document.function(document.statement(span))
        if isinstance(function, ast.FunctionDef) and document.span(function).contains(
            fault.used.span
        ):
            return depth
    raise CannotRewrite


def _is_in_earlier_turn(place: Place, backward: Place) -> bool:
    """Its inputs are those of a past turn, which no name holds any more."""
    depth = shared_depth(place.stack, backward.stack)
    levels = place.stack[depth : depth + 1] + backward.stack[depth : depth + 1]
    return len(levels) == 2 and levels[0].run == levels[1].run


def _anchor(
    document: Document, fault: Fault, depth: int, where: str, originals: list[ast.stmt]
) -> ast.stmt:
    """The statement before which the pass is to run."""
    assert fault.backward
    users: list[Place] = [*fault.reentries, fault.backward]
    if where == "inner":
        # In the closure or helper that takes the value, where that can see the same names.
        depth = len(fault.used.stack)
        while depth and fault.used.stack[depth - 1].is_loop:
            depth -= 1
        users = [place for place in users if shared_depth(place.stack, fault.used.stack) >= depth]
    statements = [document.statement(in_frame(place, depth)) for place in users]
    if not statements:
        raise CannotRewrite
    home, function = document.function(originals[0]), document.function(statements[0])
    if (function is home) == (where == "inner") or not document.encloses(home, function):
        raise CannotRewrite
    siblings = document.siblings(statements)
    block = document.block(siblings[0])
    position = min(map(block.index, siblings))
    if where == "first read":
        made = set().union(*map(writes, originals))
        start = 0 if fault.route == "reused" else _after_spending(document, fault, block)
        readers = (i for i in range(start, position) if overlap(reads(block[i]), made))
        position = next(readers, position)
    if where == "reentry" and fault.route == "shared":
        start = _after_spending(document, fault, block)
        position = _first_to_feed(block, start, position, set().union(*map(writes, originals)))
    if block[position] is siblings[-1]:
        while position and _is_zero_grad(block[position - 1]):
            position -= 1
    return block[position]


def _after_spending(document: Document, fault: Fault, block: list[ast.stmt]) -> int:
    spans = [span for place in (fault.spent, fault.step) if place for span in place.spans]
    spending = (i for i, s in enumerate(block) if any(map(document.span(s).contains, spans)))
    return max(spending, default=-1) + 1


def _first_to_feed(block: list[ast.stmt], start: int, position: int, made: set[str]) -> int:
    """What the loss derives from the result without a gradient, such as a sample, is new too."""
    needed = reads(block[position])
    for index in reversed(range(start, position)):
        if isinstance(block[index], ast.Assign) and overlap(needed, writes(block[index])):
            needed |= reads(block[index])
            position = index if overlap(reads(block[index]), made) else position
    return position


def _is_zero_grad(statement: ast.stmt) -> bool:
    call = getattr(statement, "value", None)
    return isinstance(call, ast.Call) and getattr(call.func, "attr", "") == "zero_grad"


def input_changes(
    document: Document, fault: Fault, units: list[ast.stmt]
) -> dict[ast.expr, Change]:
    """How the new pass differs: an input is attached if a learner is behind it, else not."""

    def is_inside(node: ast.AST) -> bool:
        return any(document.encloses(unit, node) for unit in units)

    changes: dict[ast.expr, Change] = {}
    for span in fault.spent_inputs:
        if span.path == document.path and is_inside(node := document.expression(span)):
            changes[node] = call_methods("detach")
    for span, how, _ in fault.severances:
        node = document.expression(span)
        if is_inside(node):
            changes[node] = uncut(node, how)
            continue
        # The cut has a statement of its own: the new pass takes what that statement cut.
        match document.parent(node):
            case ast.Assign(targets=[ast.Name(id=name)]) if not noise_in(
                node
            ) and name not in reads(node):
                attached = rewritten(document, node, {node: uncut(node, how)})
                uses = [n for unit in units for n in ast.walk(unit) if getattr(n, "id", "") == name]
                changes.update(dict.fromkeys(uses, replace_with(attached)))  # type: ignore[arg-type]
            case _:
                raise CannotRewrite
    return changes


def _draw_once(
    document: Document,
    unit: ast.stmt,
    changes: dict[ast.expr, Change],
    in_original: dict[ast.expr, Change],
) -> list[Edit]:
    """Give the statement's random input a name, so that each pass takes the same one."""
    draws = noise_in(unit)
    if not draws:
        return []
    if len(draws) > 1 or not isinstance(unit, ast.Assign):
        raise CannotRewrite
    stem = dataflow.variable_of(min(dataflow.binds(unit), default="input").rpartition(".")[2])
    name = document.fresh_name("noise", f"{stem}_noise")
    changes[draws[0]] = in_original[draws[0]] = replace_with(name)
    code = unindented(document, unit, document.code(draws[0]))
    return [insert_before(document, unit, [f"{name} = {code}"])]


def _description(fault: Fault, plan: Relocation, spares: bool) -> str:
    names = listed(tuple(sorted(set().union(*map(writes, plan.units)))), "the forward pass")
    when = "in every step" if fault.route == "reused" else "after the step"
    if not fault.stepped_between:
        when = "for the second loss"
    attached = ", on the attached input" if fault.severances or spares else ""
    action = f"Compute {names} {'again ' if plan.copied else ''}{when}{attached}"
    caveat = f" {BATCH_NORM}" if plan.copied or plan.enters_loop else ""
    return f"{action}: {reason(fault)}.{caveat}"


def reason(fault: Fault) -> str:
    return f"the gradient must reach {listed(fault.behind, 'its learner')} through a new graph"
