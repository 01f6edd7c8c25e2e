"""Moving statements into `torch.no_grad()`, or out of it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from ..core.faults import Fault
from ..core.findings import Edit, Repair
from ..files.project import Project
from ..rewrites.dataflow import path_of, reads, variable_of
from ..rewrites.document import CannotRewrite, Document
from ..rewrites.statements import (
    delete,
    indentation_step,
    insert_before,
    is_alone,
    trailing_comment,
    unindented,
    unwrap,
)
from ..rules.rule import listed
from .attempts import attempt, document_at
from .reconnect import without_revivals


def propose(project: Project, fault: Fault) -> Iterator[Repair]:
    if fault.severances and all(severance.how == "no_grad" for severance in fault.severances):
        yield from attempt(_with_autograd, project, fault)
    elif fault.never_sent and fault.step is None:
        yield from attempt(_whole_loop, project, fault)


def _whole_loop(project: Project, fault: Fault) -> Repair:
    assert fault.loop
    document = document_at(project, fault.loop)
    loop = document.node(fault.loop)
    if not isinstance(loop, ast.For | ast.While):
        raise CannotRewrite
    # A generator would switch autograd off for its consumer too.
    if any(isinstance(node, ast.Yield | ast.YieldFrom | ast.Await) for node in ast.walk(loop)):
        raise CannotRewrite
    return without_autograd(document, loop)


def without_autograd(document: Document, statement: ast.stmt) -> Repair:
    imports = (node for node in document.tree.body if isinstance(node, ast.Import))
    aliases = (alias for node in imports for alias in node.names)
    torch = next((a.asname or "torch" for a in aliases if a.name == "torch"), None)
    if torch is None and any(variable_of(path) == "torch" for path in reads(document.tree)):
        torch = "torch"  # by `import *`, or left out of a fragment
    if torch is None or not is_alone(document, statement):
        raise CannotRewrite
    start, end = document.extent(statement)
    deeper = "\n" + document.indentation(statement) + indentation_step(document, statement)
    code = unindented(document, statement, document.code(statement))
    body = re.sub(r"\n(?!\n)", lambda _: deeper, code)
    edit = Edit(document.path, start, end, f"with {torch}.no_grad():{deeper}{body}")
    what = "loop" if isinstance(statement, ast.For | ast.While) else "pass"
    return Repair(f"Run the {what} under `no_grad`: no backward needs its graph.", "cut", (edit,))


def _with_autograd(project: Project, fault: Fault) -> Repair:
    document = document_at(project, fault.used.span)
    block = document.parent(document.statement(fault.used.span))
    if not isinstance(block, ast.With) or len(block.items) != 1:
        raise CannotRewrite
    if not path_of(getattr(block.items[0].context_expr, "func", block)).endswith("no_grad"):
        raise CannotRewrite
    spans = [severance.span for severance in fault.severances]
    needed = [s for s in block.body if any(map(document.span(s).contains, spans))]
    # Only an end of the block can leave it without changing the order of anything.
    if needed == block.body[-len(needed) :]:
        edits = [unwrap(document, block, needed)]
    elif needed == block.body[: len(needed)]:
        lines = [
            unindented(document, s, document.code(s)) + trailing_comment(document, s)
            for s in needed
        ]
        edits = [insert_before(document, block, lines), *(delete(document, s) for s in needed)]
    else:
        raise CannotRewrite
    learners = listed(fault.behind, "the weights")
    description = f"Take the pass out of `no_grad`, so that the gradient reaches {learners}."
    return Repair(description, "reconnect", (*edits, *without_revivals(project, fault)))
