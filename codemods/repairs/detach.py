"""`.detach()` or `.item()` on expressions that the graph model found safe to cut."""

from __future__ import annotations

from ..core.faults import Cut, Leak, Lingering, Reuse
from ..files.project import Project
from ..rewrites.changes import Change, Template, Wrap
from ..rewrites.parsed_file import CannotRewrite, ParsedFile
from .detaching import detach, detach_anything, detach_if_tensor
from .phrases import listed, quote
from .proof.bindings import may_be_constant
from .proof.uses import Uses
from .proposals import Attempts, Proposal, attempt, file_at


def propose(project: Project, fault: Lingering) -> Attempts:
    if not fault.cuts and isinstance(fault, Leak):
        yield CannotRewrite("what is kept may be no tensor, or other code may need its graph")
    for cuts in fault.cuts:
        yield from _proven(project, fault, cuts)
    if isinstance(fault, Reuse):
        yield from either_way(project, fault)


def either_way(project: Project, fault: Lingering) -> Attempts:
    """Where no expression is a proven tensor: a longer form, which takes whatever it is."""
    for cuts in fault.cuts:
        yield from _unproven(project, fault, cuts)


def with_cuts(project: Project, fault: Lingering, cuts: tuple[Cut, ...]) -> Attempts:
    yield from _proven(project, fault, cuts)
    yield from _unproven(project, fault, cuts)


def _as_written(project: Project, cut: Cut) -> Cut:
    """With the doubt that paths bring which no run took."""
    file = file_at(project, cut.span)
    node = file.at(cut.span)
    constant = may_be_constant(file, node) if node and cut.reach else None
    if constant is None or cut.doubt in ("graphless", "anything"):
        return cut
    return cut._replace(doubt="number" if isinstance(constant.value, int | float) else "graphless")


def _proven(project: Project, fault: Lingering, cuts: tuple[Cut, ...]) -> Attempts:
    cuts = tuple(_as_written(project, cut) for cut in cuts)
    if fault.route == "summed" and all(
        cut.as_float and cut.doubt in ("", "number") for cut in cuts
    ):
        yield from attempt(_repair, project, fault, cuts, True)
    if not any(cut.doubt for cut in cuts):
        yield from attempt(_repair, project, fault, cuts, False)


def _unproven(project: Project, fault: Lingering, cuts: tuple[Cut, ...]) -> Attempts:
    cuts = tuple(_as_written(project, cut) for cut in cuts)
    if any(cut.doubt for cut in cuts) and not any(cut.doubt and cut.as_leaf for cut in cuts):
        yield from attempt(_repair, project, fault, cuts, False)


def _repair(project: Project, fault: Lingering, cuts: tuple[Cut, ...], as_float: bool) -> Proposal:
    for cut in cuts:
        if cut.reach:
            Uses(project, fault, [cut.span], cut.reach).allow_cut(as_float)
    changes: list[Change] = []
    for cut in cuts:
        changes += _changes(file_at(project, cut.span), cut, as_float, fault.route == "summed")
    # Several cuts may need the same definition.
    changes = list(
        {(change.file, change.node, type(change)): change for change in changes}.values()
    )
    values = listed(dict.fromkeys(quote(project, cut.span) for cut in cuts))
    action = f"Take `.item()` of {values}" if as_float else f"Detach {values}"
    if any(cut.doubt for cut in cuts):
        action = f"Take `float()` of {values}" if as_float else f"Detach any tensor in {values}"
        action += ", which is not always known to be a tensor"
    return Proposal(f"{action}: {_reason(fault)}.", "cut", changes, makes_numbers=as_float)


def _changes(file: ParsedFile, cut: Cut, as_float: bool, is_added: bool) -> list[Change]:
    node = file.expression(cut.span)
    if as_float:
        return [Wrap(file, node, Template("float(VALUE)" if cut.doubt else "VALUE.item()"))]
    if cut.doubt in ("number", "graphless") or (cut.doubt and is_added):
        return detach_if_tensor(file, node)
    return detach_anything(file, node) if cut.doubt else [detach(file, node, cut.as_leaf)]


def _reason(fault: Lingering) -> str:
    if not isinstance(fault, Reuse):
        return "no backward needs this graph"
    if fault.constant:
        return f"{fault.constant}, so the loss takes it as a constant"
    if fault.route == "carried":
        return "the values pass to the next step, and their graph does not"
    if fault.behind:
        return f"that loss is not meant to train {listed(fault.behind, '')}"
    trained = listed(fault.trained, "other parameters")
    return f"this loss trains {trained}, and needs no gradient through the value"
