"""Removing the cut before a loss, with the `requires_grad` that hid it."""

from __future__ import annotations

import ast
from collections import defaultdict

from ..core.faults import Severed, StopGradient
from ..files.project import Project
from ..rewrites.changes import Change, ExpressionChange, Insert, Remove, Substitute, Template
from ..rewrites.dataflow import binds, writes
from ..rewrites.parsed_file import CannotRewrite
from .detaching import detach
from .phrases import listed, quote
from .proposals import Attempts, Proposal, attempt, file_at
from .uncut import uncut


def propose(project: Project, fault: Severed) -> Attempts:
    if not fault.stop_gradients:
        yield CannotRewrite("the loss has several cut inputs, and one may be meant as a target")
    elif any(stop.how == "returned" for stop in fault.stop_gradients):
        yield from attempt(_return_the_input, project, fault)
    elif any(stop.how != "no_grad" for stop in fault.stop_gradients):
        # A number fits any shape, and a tensor of one element does not.
        is_sure = all(_keeps_shape(project, stop) for stop in fault.stop_gradients)
        for squeezes in (False, True) if is_sure else (True,):
            yield from attempt(_repair, project, fault, False, squeezes)
    if any(stop.how == "tensor" for stop in fault.stop_gradients):
        yield from attempt(_repair, project, fault, True, False)
        yield from attempt(_repair, project, fault, True, True)
    if len(fault.stop_gradients) == 1 and fault.stop_gradients[0].shared:
        yield from attempt(_cut_for_the_others, project, fault)


def _return_the_input(project: Project, fault: Severed) -> Proposal:
    """What an observer measures stays detached."""
    changes: list[Change] = []
    for span in dict.fromkeys(stop.span for stop in fault.stop_gradients if stop.how == "returned"):
        file = file_at(project, span)
        cut, making = file.expression(span), file.statement(span)
        function = file.function(making)
        match making, cut:
            case ast.Assign([ast.Name(copy)], value), (
                ast.Attribute(ast.Name(given)) | ast.Call(ast.Attribute(ast.Name(given)))
            ) if value is cut and making in function.body:
                later = function.body[function.body.index(making) + 1 :]
            case _:
                raise CannotRewrite("the detached copy is not simply named and then returned")
        if any({copy, given} & writes(statement) for statement in later):
            raise CannotRewrite("the input or its copy is changed before it is returned")
        if copy == given:
            given = file.fresh_name("attached")
            changes.append(Insert(file, making, [Template("NEW = OLD", NEW=given, OLD=copy)]))
        results = (n.value for s in later for n in ast.walk(s) if isinstance(n, ast.Return))
        changes += [
            Substitute(file, result, given)
            for result in results
            if isinstance(result, ast.Name) and result.id == copy
        ]
    trained = listed(fault.behind, "the parameters")
    description = f"Return the input itself, so that the gradient reaches {trained}."
    return Proposal(description, "reconnect", changes)


def _keeps_shape(project: Project, stop: StopGradient) -> bool:
    """Without the cut, the value is known to fit where it goes."""
    if stop.of_scalars or stop.how not in ("item", "float", "tensor of a list"):
        return True
    statement = file_at(project, stop.span).statement(stop.span)
    return stop.how != "tensor of a list" and not isinstance(statement, ast.AugAssign)


def _cut_for_the_others(project: Project, fault: Severed) -> Proposal | None:
    """`fake = generator(z).detach()` is right for every reader but this loss."""
    span, how, *_ = fault.stop_gradients[0]
    file = file_at(project, span)
    cut, making = file.expression(span), file.statement(span)
    sending, block = file.statement(fault.backward.span), file.block(making)
    names = binds(making)
    is_named = file.parent(cut) is making and len(names) == 1 and min(names).isidentifier()
    if how != "detach" or not is_named or sending not in block or fault.new_leaves:
        return None
    after, end = block.index(making) + 1, block.index(sending) + 1
    others = (i + 1 for i in range(after, end - 1) if _sends_backward(block[i]))
    start = max(others, default=after)
    if any(names & binds(statement) for statement in block[after:]):
        return None
    nodes = (node for s in (*block[after:start], *block[end:]) for node in ast.walk(s))
    changes = [detach(file, n) for n in nodes if isinstance(n, ast.Name) and n.id in names]
    trained = listed(fault.behind, "the parameters")
    description = (
        f"Detach `{min(names)}` only for its other readers: this loss must reach {trained}."
    )
    return Proposal(description, "reconnect", [*changes, *uncut(file, cut, how)])


def _sends_backward(statement: ast.stmt) -> bool:
    return any(getattr(node, "attr", "").endswith("backward") for node in ast.walk(statement))


def without_new_leaves(project: Project, fault: Severed) -> list[Change]:
    return _changes(project, fault, [], False, False)


def _repair(project: Project, fault: Severed, stacks: bool, squeezes: bool) -> Proposal:
    own = [stop for stop in fault.stop_gradients if not stop.shared]
    if not own:
        raise CannotRewrite("another loss, or another caller, relies on the same cut")
    trained = listed(fault.behind, "the parameters")
    cuts = listed(dict.fromkeys(quote(project, stop.span) for stop in own))
    description = f"Remove the cut in {cuts}, so that the gradient reaches {trained}."
    return Proposal(description, "reconnect", _changes(project, fault, own, stacks, squeezes))


def _changes(
    project: Project, fault: Severed, own: list[StopGradient], stacks: bool, squeezes: bool
) -> list[Change]:
    within: dict[ast.stmt, list[ExpressionChange]] = defaultdict(list)
    changes: list[Change] = []
    for span, how, *_ in own:
        file = file_at(project, span)
        within[file.statement(span)] += uncut(file, file.expression(span), how, stacks, squeezes)
    for span in sorted(set(fault.new_leaves) - {stop.span for stop in own}):
        file = file_at(project, span)
        match node := file.expression(span):
            case ast.Attribute():
                changes.append(Remove(file, file.statement(span)))
            case ast.Call(ast.Attribute(tensor)):
                within[file.statement(span)].append(Substitute(file, node, tensor))
            case _:
                raise CannotRewrite("the value is made a new leaf in a way that cannot be deleted")
    for statement, uncuts in within.items():
        changes += [Remove(uncuts[0].file, statement)] if _is_idle(statement, uncuts) else uncuts
    return changes


def _is_idle(statement: ast.stmt, uncuts: list[ExpressionChange]) -> bool:
    """Without its cut, the statement does nothing but name or copy a value."""
    if not isinstance(statement, ast.Expr | ast.Assign):
        return False
    parts = {change.node: change.code for change in uncuts if isinstance(change, Substitute)}
    value = statement.value
    while True:
        match parts.get(value, value):
            case ast.expr() as part if part is not value:
                value = part
            case ast.Call(ast.Attribute(copied, "clone"), arguments, []):
                value = (*arguments, copied)[0]
            case _:
                break
    if any(isinstance(node, ast.Call) or node in parts for node in ast.walk(value)):
        return False
    targets = getattr(statement, "targets", [value])
    return [ast.unparse(target) for target in targets] == [ast.unparse(value)]
