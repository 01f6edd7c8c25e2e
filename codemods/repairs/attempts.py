"""What the kinds of repair share."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator

from ..core.faults import DRIVER, Place, Span
from ..core.findings import Repair
from ..files.project import Project
from ..rewrites.document import CannotRewrite, Document, document_of


def attempt(build: Callable[..., Repair], *args: object) -> Iterator[Repair]:
    """The repair, unless the code is written in a way that rules it out."""
    try:
        repair = build(*args)
    except CannotRewrite:
        return
    if repair.edits:
        yield repair


def document_at(project: Project, span: Span) -> Document:
    if span.path == DRIVER:
        raise CannotRewrite
    return document_of(project.source(span.path))


def in_frame(place: Place, depth: int) -> Span:
    """What the function that runs at `depth` was executing at that moment."""
    return next((level.span for level in place.stack[depth:] if not level.is_loop), place.span)


def statement_in_frame(document: Document, place: Place, depth: int) -> ast.stmt:
    return document.statement(in_frame(place, depth))
