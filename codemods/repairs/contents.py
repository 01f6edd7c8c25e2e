"""Detaching the tensors inside a dict or a record, just before the whole of it is stored."""

from __future__ import annotations

from collections.abc import Iterator

from ..core.faults import Fault
from ..core.findings import Repair
from ..files.project import Project
from ..rewrites.statements import insert_before
from ..rules.rule import listed
from .attempts import attempt, document_at
from .holders import detaching


def propose(project: Project, fault: Fault) -> Iterator[Repair]:
    if fault.holders:
        yield from attempt(_repair, project, fault)


def _repair(project: Project, fault: Fault) -> Repair:
    document = document_at(project, fault.used.span)
    edit = insert_before(
        document, document.statement(fault.used.span), map(detaching, fault.holders)
    )
    names = listed(tuple(holder.expression for holder in fault.holders), "")
    return Repair(
        f"Detach {names} before it is stored: no backward needs this graph.", "cut", (edit,)
    )
