"""Starting afresh where that is plainly what the code means: lists of terms, a stray reset."""

from __future__ import annotations

import ast

from ..core.faults import Lingering, Span
from ..files.project import Project
from ..rewrites.changes import Insert, Substitute, Template
from ..rewrites.dataflow import binds, mutates, overlap, path_of, reads, writes
from ..rewrites.parsed_file import CannotRewrite, ParsedFile
from .phrases import listed
from .proposals import Proposal, file_at, loop_of


def lists_of_terms(project: Project, fault: Lingering) -> Proposal:
    """With the list that holds graphs go those that are filled and read beside it."""
    if fault.backward is None or fault.step is None or fault.loop is None:
        raise CannotRewrite("no step is in sight after which to empty the list of old terms")
    file = file_at(project, fault.backward.span)
    ends = [file.statement(place.span) for place in (fault.backward, fault.step)]
    sending, stepping = file.siblings(ends)
    block = file.block(sending)
    filled = _filled_between_steps(file, fault.loop, block)
    filled |= {_last_name(holder.expression) for holder in fault.holders}
    lists = sorted(
        path
        for path in _taken_by(block[: block.index(sending) + 1])
        if _last_name(path) in filled and not any(path in binds(s) for s in block)
    )
    later = block[block.index(stepping) + 1 :]
    readers = [s for s in later if overlap(reads(s) | mutates(s), lists)]
    if not lists:
        raise CannotRewrite("the list that keeps the old terms has no name where the step is taken")
    if _outlives(file, block, lists):
        raise CannotRewrite(f"code after the loop reads {listed(lists)}, so it cannot be emptied")
    lines = [Template("TERMS.clear()", TERMS=path) for path in lists]
    description = f"Empty {listed(lists)} after the step: earlier terms have been used."
    return Proposal(description, "reset", [Insert(file, [stepping, *readers][-1], lines, True)])


def _last_name(path: str) -> str:
    return path.rpartition(".")[2]


def _filled_between_steps(file: ParsedFile, loop: Span, block: list[ast.stmt]) -> set[str]:
    """Not the data, which is listed earlier, nor a history that gets one item for each step."""
    found = set()
    for node in ast.walk(file.tree):
        if isinstance(node, ast.Attribute) and node.attr == "append":
            statement = file.statement(node)
            function = getattr(file.function(node), "name", "__init__")
            is_by_helper = isinstance(node.value, ast.Attribute) and function != "__init__"
            if statement not in block and (is_by_helper or loop.contains(file.span(node))):
                found.add(_last_name(path_of(node.value)))
    return found


def _taken_by(statements: list[ast.stmt]) -> set[str]:
    """All that the last of them reads, by way of the others."""
    taken = reads(statements[-1])
    for statement in reversed(statements[:-1]):
        if overlap(taken, writes(statement)):
            taken |= reads(statement)
    return taken


def _outlives(file: ParsedFile, block: list[ast.stmt], lists: list[str]) -> bool:
    """Code below the loop reads one of them, as a record of the whole run."""
    scope = file.function(block[0])
    below = (s for s in scope.body if s.lineno > block[-1].lineno)
    return any(overlap(reads(statement), lists) for statement in below)


def misdirected_reset(project: Project, fault: Lingering) -> Proposal | None:
    """The loop gives the state's starting value to another attribute, which nothing reads."""
    if len(fault.holders) != 1:
        return None
    (file, loop), state = loop_of(project, fault), fault.holders[0].expression
    owner, _, name = state.rpartition(".")
    files = {file, file_at(project, fault.built.span)}
    nodes = [node for each in files for node in ast.walk(each.tree)]
    read = {n.attr for n in nodes if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Load)}
    assignments = (node for node in nodes if isinstance(node, ast.Assign))
    starts = [_form(a.value) for a in assignments if getattr(a.targets[0], "attr", "") == name]
    for statement in loop.body:
        match statement:
            case ast.Assign([ast.Attribute(holder, wrong) as target], value):
                is_unread = path_of(holder) == owner and wrong not in read | {name}
                if is_unread and _form(value) in starts:
                    description = f"Reset `{state}`: the loop sets `{wrong}`, which nothing reads."
                    return Proposal(description, "reset", [Substitute(file, target, state)])
    return None


def _form(value: ast.expr) -> object:
    """What makes the value, whatever its sizes and its device."""
    match value:
        case ast.Tuple(parts) | ast.List(parts):
            return list(map(_form, parts))
        case ast.Call(ast.Attribute(moved, "to" | "cuda")):
            return _form(moved)
        case ast.Call(function):
            return _last_name(path_of(function))
    return ast.dump(value)
