"""Detaching the tensors inside a dict or a record, just before the whole of it is stored."""

from __future__ import annotations

from ..core.faults import Leak, Lingering
from ..files.project import Project
from ..rewrites.changes import Insert
from .detaching import detach_holders
from .phrases import listed
from .proof.uses import Uses
from .proposals import Attempts, Proposal, attempt, file_at


def propose(project: Project, fault: Lingering) -> Attempts:
    if fault.holders:
        yield from attempt(_repair, project, fault)


def _repair(project: Project, fault: Lingering) -> Proposal:
    if isinstance(fault, Leak):
        Uses(project, fault, [], fault.reach).allow_cut()
    file = file_at(project, fault.used.span)
    lines, definitions = detach_holders(file, fault.holders)
    names = listed(holder.expression for holder in fault.holders)
    description = f"Detach {names} before it is stored: no backward needs this graph."
    change = Insert(file, file.statement(fault.used.span), lines)
    return Proposal(description, "cut", [*definitions, change])
