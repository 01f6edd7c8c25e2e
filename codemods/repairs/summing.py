"""One backward on the sum of several losses, where a wrapper rules out `retain_graph=True`."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import NamedTuple

from ..core.faults import Reuse, Span
from ..files.project import Project
from ..rewrites.changes import Change, Code, Copy, Remove, Replace, Template, Wrap
from ..rewrites.dataflow import binds, mutates, overlap, path_of, reads, writes
from ..rewrites.parsed_file import CannotRewrite, ParsedFile
from .phrases import listed
from .proposals import Attempts, Proposal, attempt, file_at

_REASONS = {
    "compile": "compiled code may refuse `retain_graph=True`",
    "ddp": "DistributedDataParallel all-reduces only the first backward after a forward pass",
}
_GRADIENT_WORDS = frozenset(
    """grad zero_grad step backward manual_backward parameters named_parameters requires_grad
    requires_grad_ unscale_ no_sync register_hook retain_grad""".split()
)
_ONLY_READING = frozenset("item detach cpu float print append format round len".split())
_STRAIGHT = (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Expr, ast.Pass)


class _Sent(NamedTuple):
    """A statement that only sends a loss backward."""

    statement: ast.stmt
    loss: ast.expr
    sender: str  # the function that is given the loss; "" for `loss.backward()`
    scaler: str  # whose `scale` the loss goes through


def propose(project: Project, fault: Reuse) -> Attempts:
    if fault.wrapped and fault.behind and not (fault.rivals or fault.stepped_between):
        for outcome in attempt(_sum, project, fault):
            if isinstance(outcome, CannotRewrite):
                reason = _REASONS[fault.wrapped.by]
                outcome = CannotRewrite(f"{reason}, and the losses cannot be added up: {outcome}")
            yield outcome


def _sum(project: Project, fault: Reuse) -> Proposal:
    assert fault.wrapped
    spans = [place.span for place in fault.wrapped.together]
    if not {fault.expiry.span, fault.backward.span} <= set(spans):
        raise CannotRewrite("gradients are taken, used or cleared between the backwards")
    file = file_at(project, spans[0])
    *earlier, last = sent = [_sent(file, span) for span in spans]
    block = file.block(last.statement)
    positions = [block.index(one.statement) for one in sent if one.statement in block]
    if len(set(positions)) < len(sent) or positions != sorted(positions):
        raise CannotRewrite("the backwards do not follow each other in one block")
    if len({one[2:] for one in sent}) > 1:
        raise CannotRewrite("they are sent backward in different ways")
    _require_no_use_of_gradients(block[positions[0] : positions[-1] + 1], sent)
    changes: list[Change] = []
    terms: list[Code] = []
    for one, position in zip(earlier, positions, strict=False):
        later = block[position + 1 : positions[-1]]
        if _can_wait(one.loss, [s for s in later if all(s is not o.statement for o in sent)]):
            changes.append(Remove(file, one.statement))
            terms.append(Copy(file, one.loss))
        else:
            terms.append(name := file.fresh_name(f"loss_{len(terms) + 1}"))
            keep = Template("NAME = LOSS", NAME=name, LOSS=Copy(file, one.loss))
            changes.append(Replace(file, one.statement, [keep]))
    total = terms[0]
    for term in terms[1:]:
        total = Template("SUM + TERM", SUM=total, TERM=term)
    changes.append(Wrap(file, last.loss, Template("SUM + VALUE", SUM=total)))
    description = (
        f"Call `backward()` once, on the sum of the losses: they train {listed(fault.behind)}"
        f" with no step between them, and {_REASONS[fault.wrapped.by]}."
    )
    return Proposal(description, "merge", changes)


def _sent(file: ParsedFile, span: Span) -> _Sent:
    call, statement = file.expression(span), file.statement(span)
    is_alone = isinstance(statement, ast.Expr) and statement.value is call
    if not (is_alone and isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute)):
        raise CannotRewrite("a backward is no statement of its own")
    # With an argument, it is a trainer's method, unless that argument is the tensor's gradient.
    sender = path_of(call.func) if call.args else ""
    has_options = any(keyword.arg != "retain_graph" for keyword in call.keywords)
    if has_options or len(call.args) > 1 or call.func.attr not in ("backward", "manual_backward"):
        raise CannotRewrite("a backward has arguments of its own")
    if call.args and (not sender or isinstance(call.args[0], ast.List | ast.Tuple | ast.Starred)):
        raise CannotRewrite("a backward has arguments of its own")
    loss = call.args[0] if call.args else call.func.value
    match loss:
        case ast.Call(ast.Attribute(scaler, "scale"), [scaled], []) if path_of(scaler):
            return _Sent(statement, scaled, sender, path_of(scaler))
    return _Sent(statement, loss, sender, "")


def _require_no_use_of_gradients(statements: list[ast.stmt], sent: Sequence[_Sent]) -> None:
    """Between the backwards, code may compute the later losses and log, and do nothing else."""
    losses = {one.statement: one.loss for one in sent}
    needed: set[str] = set()
    for statement in reversed(statements):
        if statement in losses:
            needed |= reads(losses[statement])
            continue
        nodes = list(ast.walk(statement))
        if not isinstance(statement, _STRAIGHT) or any(
            isinstance(node, ast.Yield | ast.YieldFrom | ast.Await) for node in nodes
        ):
            raise CannotRewrite("a branch, loop or block lies between the backwards")
        calls = {_name(node.func) for node in nodes if isinstance(node, ast.Call)}
        feeds_loss = overlap(needed, writes(statement))
        if not _GRADIENT_WORDS.isdisjoint(map(_name, nodes)) or not (
            feeds_loss or calls <= _ONLY_READING
        ):
            raise CannotRewrite(f"line {statement.lineno} may use the gradients of the first")
        if feeds_loss:
            needed |= reads(statement)
    for one in sent[:-1]:
        for statement in statements[statements.index(one.statement) + 1 :]:
            if overlap(reads(one.loss), mutates(statement)):
                raise CannotRewrite(f"line {statement.lineno} changes an earlier loss in place")
            if overlap([path_of(one.loss)], binds(statement)):
                break


def _name(node: ast.AST) -> str:
    return str(getattr(node, "attr", getattr(node, "id", "")))


def _can_wait(loss: ast.expr, between: list[ast.stmt]) -> bool:
    """Evaluated after these statements, it gives the same tensor and draws the same numbers."""
    is_plain = all(isinstance(node, ast.Name | ast.Attribute | ast.Load) for node in ast.walk(loss))
    return not between or (is_plain and not any(overlap(reads(loss), writes(s)) for s in between))
