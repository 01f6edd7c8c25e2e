"""Starting carried state afresh for each batch, from what the program first gives it."""

from __future__ import annotations

import ast

from ..core.faults import Lingering
from ..files.project import Project
from ..rewrites.changes import Copy, Insert, Move, NewStatement, Template
from ..rewrites.dataflow import binds, overlap, path_of, reads
from ..rewrites.parsed_file import CannotRewrite, ParsedFile
from .functions import defined_in
from .phrases import listed
from .proposals import Attempts, Proposal, attempt, file_at, in_frame, loop_of

_NO_START = "nothing that the loop can run gives the state its first value"


def propose(project: Project, fault: Lingering) -> Attempts:
    if fault.state.spans_iterations or not fault.holders:
        yield CannotRewrite("the loop has no place where a new batch is sure to begin")
        return
    yield from attempt(_repair, project, fault)


def _repair(project: Project, fault: Lingering) -> Proposal:
    file, loop = loop_of(project, fault)
    names = {holder.expression for holder in fault.holders}
    lines = _first_assignments(file, loop, names) or _by_its_owner(project, fault, names)
    depth = max(d for d, level in enumerate(fault.used.stack) if level.span == fault.loop)
    use = file.statement(in_frame(fault.used, depth))
    anchor = next(s for s in loop.body if file.encloses(s, use) or overlap(reads(s), names))
    description = f"Start {listed(sorted(names))} afresh for each batch."
    return Proposal(description, "reset", [Insert(file, anchor, lines)])


def _first_assignments(file: ParsedFile, loop: ast.stmt, names: set[str]) -> list[NewStatement]:
    """The statements above the loop that set all of the state."""
    around = [s for s in file.lineage(loop) if isinstance(s, ast.stmt)]
    around = [s for s in around if file.function(s) is file.function(loop)]
    earlier = [s for top in around for s in reversed(file.block(top)[: file.block(top).index(top)])]
    found: list[NewStatement] = []
    missing = set(names)
    taken: set[str] = set()
    for statement in earlier:
        if made := binds(statement) & missing:
            is_plain = isinstance(statement, ast.Assign) and binds(statement) <= names
            if (
                not is_plain
                or _makes_leaf(statement)
                or overlap(reads(statement), binds(loop) - names)
            ):
                raise CannotRewrite(_NO_START)
            is_needed = overlap(taken, made) or not all(map(str.isidentifier, made))
            found.insert(0, (Copy if is_needed else Move)(file, statement))
            missing = (missing - made) | (reads(statement) & names)
        taken |= reads(statement)
    return [] if missing else found


def _makes_leaf(statement: ast.stmt) -> bool:
    """A new leaf in every iteration is one that no optimizer holds."""
    words = (getattr(n, "attr", getattr(n, "arg", "")) or "" for n in ast.walk(statement))
    return any(word.startswith(("requires_grad", "Parameter")) for word in words)


def _by_its_owner(project: Project, fault: Lingering, names: set[str]) -> list[NewStatement]:
    """The method of the state's class that sets it, or that makes its first value."""
    owners = {name.rpartition(".")[0] for name in names}
    own = {f"self.{name.rpartition('.')[2]}" for name in names}
    if len(owners) != 1 or not (owner := owners.pop()):
        raise CannotRewrite(_NO_START)
    tree = file_at(project, fault.built.span).tree
    for cls in (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)):
        methods = defined_in(cls.body)
        plain = {
            name: method
            for name, method in methods.items()
            if len(method.args.args) - len(method.args.defaults) == 1
            and not (name.startswith("__") or overlap(reads(method), own))
        }
        for name, method in plain.items():
            if {path for path in binds(method) if not path.isidentifier()} == own:
                return [Template("RESET()", RESET=f"{owner}.{name}")]
        for statement in methods["__init__"].body if "__init__" in methods else ():
            match statement:
                case ast.Assign([target], ast.Constant(None)) if {path_of(target)} == own:
                    return [Template("STATE = None", STATE=min(names))]
                case ast.Assign([target], ast.Call(ast.Attribute(ast.Name("self"), name), [], [])):
                    if name in plain and {path_of(target)} == own:
                        maker = f"{owner}.{name}"
                        return [Template("STATE = FIRST()", STATE=min(names), FIRST=maker)]
    raise CannotRewrite(_NO_START)
