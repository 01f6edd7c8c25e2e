"""Running a forward pass again, or later, so that the backward meets a graph of its own."""

from __future__ import annotations

import ast

from ..core.faults import Place, Reuse, shared_depth
from ..files.project import Project
from ..rewrites.changes import Change, Copy, ExpressionChange, Insert, Move, Substitute
from ..rewrites.dataflow import overlap, path_of, reads, writes
from ..rewrites.parsed_file import CannotRewrite, ParsedFile
from .detaching import detach
from .noise import Noise
from .phrases import listed
from .proposals import Attempts, Proposal, attempt, file_at, in_frame
from .relocation import Relocation, units_of
from .uncut import uncut


def propose(project: Project, fault: Reuse) -> Attempts:
    anchors: tuple[str, ...] = ("reentry", "inner", "first read")
    if fault.route == "reused":
        anchors = ("first read", "reentry", "inner", "closure")
    for anchor in anchors:
        if fault.rebuild.spared_reads:
            yield from attempt(_repair, project, fault, anchor, True)
        yield from attempt(_repair, project, fault, anchor, False)


def _repair(project: Project, fault: Reuse, where: str, spares: bool) -> Proposal | None:
    places = [
        place for place in fault.rebuild.places if not (spares and place in fault.rebuild.spared)
    ]
    if not places:
        return None
    depth = min(shared_depth(place.stack, fault.backward.stack) for place in places)
    if any(_is_in_earlier_turn(place, fault.backward) for place in places):
        raise CannotRewrite("an earlier iteration stored the value, and its inputs may be gone")
    if where == "closure":
        depth, where = _depth_of_factory(project, fault, places), "inner"
        if not depth:
            return None
    file = file_at(project, in_frame(places[0], depth))
    originals = [file.statement(in_frame(place, depth)) for place in places]
    anchor = _anchor(file, fault, depth, where, originals)
    if anchor is None:
        return None
    units = units_of(file, originals, anchor)
    # A statement that also makes the weights, or trains them, must not run twice.
    for event in filter(None, (fault.expiry, fault.step, *fault.rebuild.creations)):
        if any(file.span(unit).contains(span) for unit in units for span in event.spans):
            raise CannotRewrite("the forward pass's statement also creates or trains parameters")
    if any(_runs_a_backward(project, place, depth) for place in places):
        raise CannotRewrite("the function that makes the forward pass also runs a backward")
    plan = Relocation(file, units, anchor)
    noise = Noise(project, fault, file)
    in_new = input_changes(file, fault, units, noise)
    leaks = [file.expression(span) for span in fault.rebuild.spared_reads if spares]
    if not all(any(file.encloses(unit, leak) for unit in plan.copied) for leak in leaks):
        return None
    changes: list[Change] = [detach(file, leak) for leak in leaks]
    for unit in units:
        if (unit in plan.copied or plan.enters_loop) and (drawn := noise.drawn_once(unit)):
            naming, reading = drawn
            if overlap(reads(reading.node), set().union(*map(writes, set(units) - plan.copied))):
                raise CannotRewrite("a random input is drawn from a value that has to move")
            in_new.append(reading)
            changes += [naming, reading] if unit in plan.copied else [naming]
    lines = [(Copy if unit in plan.copied else Move)(file, unit, in_new) for unit in units]
    changes.append(Insert(file, anchor, plan.in_their_contexts(lines)))
    caveat = statistics_caveat(project, fault) if plan.copied else ""
    return Proposal(_description(fault, plan, spares) + caveat, "recompute", changes)


def _runs_a_backward(project: Project, place: Place, depth: int) -> bool:
    """Whether a function that is called below `depth`, on the way to this place, does."""
    inner = Place(place.span, place.stack[depth:]).spans[1:]
    files = ((file_at(project, span), span) for span in inner if span.is_in_file)
    functions = (file.function(file.statement(span)) for file, span in files if file.at(span))
    nodes = (node for function in functions for node in ast.walk(function))
    return any(isinstance(node, ast.Attribute) and node.attr == "backward" for node in nodes)


def _depth_of_factory(project: Project, fault: Reuse, places: list[Place]) -> int:
    """Of the function that has returned, and left its result to a closure of its own; else 0."""
    common = min(shared_depth(place.stack, places[0].stack) for place in places)
    for depth in range(common, 0, -1):
        span = in_frame(places[0], depth)
        file = file_at(project, span)
        function = file.function(file.statement(span))
        if isinstance(function, ast.FunctionDef) and file.span(function).contains(fault.used.span):
            return depth
    return 0


def _is_in_earlier_turn(place: Place, backward: Place) -> bool:
    """Its inputs are those of a past turn, which no name holds any more."""
    depth = shared_depth(place.stack, backward.stack)
    levels = place.stack[depth : depth + 1] + backward.stack[depth : depth + 1]
    return len(levels) == 2 and levels[0].run == levels[1].run


def _anchor(
    file: ParsedFile, fault: Reuse, depth: int, where: str, originals: list[ast.stmt]
) -> ast.stmt | None:
    """The statement before which the pass is to run."""
    users: list[Place] = [*fault.rebuild.reentries, fault.backward]
    if where == "inner":
        # In the closure or helper that takes the value, where that can see the same names.
        depth = len(fault.used.stack)
        while depth and fault.used.stack[depth - 1].is_loop:
            depth -= 1
        users = [place for place in users if shared_depth(place.stack, fault.used.stack) >= depth]
    statements = [file.statement(in_frame(place, depth)) for place in users]
    if not statements:
        return None
    home, function = file.function(originals[0]), file.function(statements[0])
    if (function is home) == (where == "inner") or not file.encloses(home, function):
        return None
    siblings = file.siblings(statements)
    block = file.block(siblings[0])
    position = min(map(block.index, siblings))
    if where == "first read":
        made = set().union(*map(writes, originals))
        start = 0 if fault.route == "reused" else _after_spending(file, fault, block)
        readers = (i for i in range(start, position) if overlap(reads(block[i]), made))
        position = next(readers, position)
    if where == "reentry" and fault.route == "shared":
        start = _after_spending(file, fault, block)
        position = _first_to_feed(block, start, position, set().union(*map(writes, originals)))
    if block[position] is siblings[-1]:
        while position and _is_zero_grad(block[position - 1]):
            position -= 1
    return block[position]


def _after_spending(file: ParsedFile, fault: Reuse, block: list[ast.stmt]) -> int:
    spans = [span for place in (fault.expiry, fault.step) if place for span in place.spans]
    spending = (i for i, s in enumerate(block) if any(map(file.span(s).contains, spans)))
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
    file: ParsedFile, fault: Reuse, units: list[ast.stmt], noise: Noise
) -> list[ExpressionChange]:
    """How the new pass differs: an input is attached if the loss trains what made it."""

    def is_inside(node: ast.AST) -> bool:
        return any(file.encloses(unit, node) for unit in units)

    changes: list[ExpressionChange] = []
    for span in fault.rebuild.constants:
        if span.path == file.path and is_inside(node := file.expression(span)):
            changes.append(detach(file, node))
    for span, how, *_ in fault.stop_gradients:
        node = file.expression(span)
        if is_inside(node):
            changes += uncut(file, node, how)
            continue
        # The cut has a statement of its own: the new pass takes what that statement cut.
        match file.parent(node):
            case ast.Assign([ast.Name(name)]) if not noise.within(node) and name not in reads(node):
                attached = Copy(file, node, uncut(file, node, how))
                uses = (n for unit in units for n in ast.walk(unit) if isinstance(n, ast.Name))
                changes += [Substitute(file, use, attached) for use in uses if use.id == name]
            case _:
                raise CannotRewrite("a new pass needs its input attached, and no name holds that")
    return changes


def _description(fault: Reuse, plan: Relocation, spares: bool) -> str:
    names = listed(sorted(set().union(*map(writes, plan.units))), "the forward pass")
    when = "in every step" if fault.route == "reused" else "after the step"
    if not fault.stepped_between:
        when = "for the second loss"
    attached = ", on the attached input" if fault.stop_gradients or spares else ""
    attached = ", detached" if fault.constant else attached
    action = f"Compute {names} {'again ' if plan.copied else ''}{when}{attached}"
    return f"{action}: {reason(fault)}."


def statistics_caveat(project: Project, fault: Reuse) -> str:
    """A further sentence, where the code of the repeated pass uses batch normalisation."""
    places = (*fault.rebuild.places, *fault.rebuild.creations)
    spans = {span.path: span for place in places for span in place.spans if span.is_in_file}
    nodes = (node for span in spans.values() for node in ast.walk(file_at(project, span).tree))
    called = (path_of(node.func) for node in nodes if isinstance(node, ast.Call))
    if any("BatchNorm" in name for name in called):
        return " A BatchNorm layer in this pass updates its running statistics once more."
    return ""


def reason(fault: Reuse) -> str:
    if fault.constant:
        return f"as a constant, the value must follow {listed(fault.behind, 'the parameters')}"
    return f"the gradient must reach {listed(fault.behind, 'the parameters')} through a new graph"
