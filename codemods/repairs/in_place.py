"""A parameter that the loop rebinds after its step is changed in place, so that it stays one."""

from __future__ import annotations

import ast

from ..core.faults import Lingering
from ..files.project import Project
from ..rewrites.changes import Copy, Replace, Template, Under
from ..rewrites.dataflow import overlap, reads
from .grad_mode import no_grad
from .phrases import listed
from .proposals import Attempts, Proposal, attempt, loop_of


def propose(project: Project, fault: Lingering) -> Attempts:
    yield from attempt(_repair, project, fault)


def _repair(project: Project, fault: Lingering) -> Proposal | None:
    file, loop = loop_of(project, fault)
    stepped = (
        [s.line for s in fault.step.spans if file.span(loop).contains(s)] if fault.step else []
    )
    changes = {}
    for statement in ast.walk(loop) if stepped else ():
        match statement:
            case ast.Assign([ast.Name(name)], value) if name in fault.state.starved:
                is_update = overlap(reads(value), [name]) and statement.lineno > stepped[0]
                if not is_update or name in changes:
                    return None
                write = Template("LEAF.copy_(VALUE)", LEAF=name, VALUE=Copy(file, value))
                changes[name] = Replace(file, statement, [Under([no_grad(file)], [write])])
    description = f"Write to {listed(changes)} in place: the optimizer does not hold a new tensor."
    return Proposal(description, "reset", list(changes.values())) if changes else None
