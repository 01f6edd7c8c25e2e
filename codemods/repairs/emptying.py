"""Starting afresh where that is plainly what the code means: lists of terms, a misspelt reset."""

from __future__ import annotations

import ast

from ..core.faults import Fault, Span
from ..core.findings import Edit, Repair
from ..files.project import Project
from ..rewrites.dataflow import binds, mutates, overlap, path_of, reads, writes
from ..rewrites.document import CannotRewrite, Document
from ..rewrites.statements import insert_after
from ..rules.rule import listed
from .attempts import document_at


def lists_of_terms(project: Project, fault: Fault) -> Repair:
    """With the list that holds graphs go those that are filled and read beside it."""
    if fault.backward is None or fault.step is None or fault.loop is None:
        raise CannotRewrite
    document = document_at(project, fault.backward.span)
    ends = [document.statement(place.span) for place in (fault.backward, fault.step)]
    sending, stepping = document.siblings(ends)
    block = document.block(sending)
    filled = _filled_between_steps(document, fault.loop, block)
    filled |= {_last_name(holder.expression) for holder in fault.holders}
    lists = sorted(
        path
        for path in _taken_by(block[: block.index(sending) + 1])
        if _last_name(path) in filled and not any(path in binds(s) for s in block)
    )
    later = block[block.index(stepping) + 1 :]
    readers = [s for s in later if overlap(reads(s) | mutates(s), lists)]
    if not lists or _outlives(document, block, lists):
        raise CannotRewrite
    edit = insert_after(document, [stepping, *readers][-1], [f"{path}.clear()" for path in lists])
    names = listed(tuple(lists), "")
    return Repair(f"Empty {names} after the step: earlier terms have been used.", "reset", (edit,))


def _last_name(path: str) -> str:
    return path.rpartition(".")[2]


def _filled_between_steps(document: Document, loop: Span, block: list[ast.stmt]) -> set[str]:
    """Not the data, which is listed earlier, nor a history that gets one item for each step."""
    found = set()
    for node in ast.walk(document.tree):
        if isinstance(node, ast.Attribute) and node.attr == "append":
            statement = document.statement(document.span(node))
            function = getattr(document.function(node), "name", "__init__")
            is_by_helper = isinstance(node.value, ast.Attribute) and function != "__init__"
            if statement not in block and (is_by_helper or loop.contains(document.span(node))):
                found.add(_last_name(path_of(node.value)))
    return found


def _taken_by(statements: list[ast.stmt]) -> set[str]:
    """All that the last of them reads, by way of the others."""
    taken = reads(statements[-1])
    for statement in reversed(statements[:-1]):
        if overlap(taken, writes(statement)):
            taken |= reads(statement)
    return taken


def _outlives(document: Document, block: list[ast.stmt], lists: list[str]) -> bool:
    """Code below the loop reads one of them, as a record of the whole run."""
    scope = document.function(block[0])
    below = (s for s in scope.body if s.lineno > block[-1].lineno)
    return any(overlap(reads(statement), lists) for statement in below)


def misspelt_reset(project: Project, fault: Fault) -> Repair:
    """The loop sets an attribute that nothing reads, on the object that holds the state."""
    if fault.loop is None or len(fault.holders) != 1:
        raise CannotRewrite
    document, state = document_at(project, fault.loop), fault.holders[0].expression
    owner, _, name = state.rpartition(".")
    attributes = [node for node in ast.walk(document.tree) if isinstance(node, ast.Attribute)]
    read = {node.attr for node in attributes if isinstance(node.ctx, ast.Load)}
    for statement in getattr(document.node(fault.loop), "body", ()):
        match statement:
            case ast.Assign(targets=[ast.Attribute(value=holder, attr=wrong) as target]):
                is_alike = wrong in name or name in wrong
                if path_of(holder) == owner and is_alike and wrong not in read | {name}:
                    end = document.extent(target)[1]
                    edit = Edit(document.path, end - len(wrong), end, name)
                    description = f"Reset `{state}`: the loop sets `{wrong}`, which nothing reads."
                    return Repair(description, "reset", (edit,))
    raise CannotRewrite
