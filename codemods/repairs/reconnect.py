"""Removing the cut between a loss and its learners, with the `requires_grad` that hid it."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator

from ..core.faults import Fault, Severance
from ..core.findings import Edit, Repair
from ..files.project import Project
from ..rewrites import transformers
from ..rewrites.dataflow import binds
from ..rewrites.document import CannotRewrite, Document
from ..rewrites.expressions import rewrite, rewritten
from ..rewrites.statements import delete
from ..rewrites.transformers import Change
from ..rules.rule import listed
from .attempts import attempt, document_at
from .uncut import uncut


def propose(project: Project, fault: Fault) -> Iterator[Repair]:
    if fault.severances:
        yield from attempt(_repair, project, fault, False)
    if any(severance.how == "tensor" for severance in fault.severances):
        yield from attempt(_repair, project, fault, True)
    if len(fault.severances) == 1 and fault.severances[0].shared:
        yield from attempt(_cut_for_the_others, project, fault)


def _cut_for_the_others(project: Project, fault: Fault) -> Repair:
    """`fake = generator(z).detach()` is right for every reader but this loss."""
    assert fault.backward
    span, how, _ = fault.severances[0]
    document = document_at(project, span)
    cut, making = document.expression(span), document.statement(span)
    sending, block = document.statement(fault.backward.span), document.block(making)
    names = binds(making)
    is_named = document.parent(cut) is making and len(names) == 1 and min(names).isidentifier()
    if how != "detach" or not is_named or sending not in block or fault.revivals:
        raise CannotRewrite
    after, end = block.index(making) + 1, block.index(sending) + 1
    others = (i + 1 for i in range(after, end - 1) if _sends_backward(block[i]))
    start = max(others, default=after)
    if any(names & binds(statement) for statement in block[after:]):
        raise CannotRewrite
    nodes = (node for s in (*block[after:start], *block[end:]) for node in ast.walk(s))
    changes: dict[ast.expr, Change] = {
        node: transformers.call_methods("detach")
        for node in nodes
        if isinstance(node, ast.Name) and node.id in names
    }
    learners = listed(fault.behind, "the weights")
    description = (
        f"Detach `{min(names)}` only for its other readers: this loss must reach {learners}."
    )
    edits = rewrite(document, {**changes, cut: uncut(cut, how)})
    return Repair(description, "reconnect", tuple(edits))


def _sends_backward(statement: ast.stmt) -> bool:
    return any(getattr(node, "attr", "").endswith("backward") for node in ast.walk(statement))


def without_revivals(project: Project, fault: Fault) -> list[Edit]:
    return _edits(project, fault, [], False)


def _repair(project: Project, fault: Fault, stacks: bool) -> Repair:
    own = [severance for severance in fault.severances if not severance.shared]
    if not own:
        raise CannotRewrite
    learners = listed(fault.behind, "the weights")
    description = f"Remove the cut, so that the gradient reaches {learners}."
    return Repair(description, "reconnect", tuple(_edits(project, fault, own, stacks)))


def _edits(project: Project, fault: Fault, own: list[Severance], stacks: bool) -> list[Edit]:
    changes: dict[tuple[Document, ast.stmt], dict[ast.expr, Change]] = defaultdict(dict)
    edits: list[Edit] = []
    for span, how, _ in own:
        document = document_at(project, span)
        node = document.expression(span)
        changes[document, document.statement(span)][node] = uncut(node, how, stacks)
    for span in set(fault.revivals) - {severance.span for severance in own}:
        document = document_at(project, span)
        node, statement = document.expression(span), document.statement(span)
        if isinstance(node, ast.Attribute):
            edits.append(delete(document, statement, keep_comment=True))
        else:
            changes[document, statement][node] = transformers.receiver
    for (document, statement), within in changes.items():
        if _is_idle(rewritten(document, statement, within), statement):
            edits.append(delete(document, statement, keep_comment=True))
        else:
            edits += rewrite(document, within)
    return edits


def _is_idle(code: str, statement: ast.stmt) -> bool:
    """Without its cut, the statement does nothing but name or copy a value."""
    if isinstance(statement, ast.Expr):
        return all(part.isidentifier() for part in code.split("."))
    target, _, value = (part.strip() for part in code.partition("="))
    return isinstance(statement, ast.Assign) and value in (
        target,
        f"{target}.clone()",
        f"torch.clone({target})",
    )
