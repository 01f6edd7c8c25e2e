"""Faults of graphs that pile up."""

from __future__ import annotations

from typing import Any

from ..autograd.graph import ancestors, by_time, is_linear
from ..autograd.trace import Node
from ..core.faults import Fault, Place, Span, shared_depth
from .cuts import CutFinder, Sites, surviving
from .moments import call_distance
from .naming import visible
from .piles import Pile
from .state import holders_of
from .training import Training


def is_leak(training: Training, pile: Pile) -> bool:
    """Whether no code that is out of sight could need these graphs, or have switched them off."""
    nodes = ancestors(pile.values, lambda node: node.sure)
    modules = [node for node in nodes if any(weights.certain for weights in node.weights)]
    if not modules:
        return False
    if any(not p.event.retain for node in modules for p in training.visits.get(node, ())):
        return True
    if _rests_on_trailing_results(pile) and (training.trace.caller_unseen or not pile.feeds_back):
        return False
    if any(weights.was_in_eval for node in modules for weights in node.weights):
        return pile.turn[-1].span.is_in_file
    if training.trace.caller_unseen:
        return False
    return not any(node.op == "unknown" for node in training.descendants(pile.values))


def _rests_on_trailing_results(pile: Pile) -> bool:
    """A network that is out of sight may have detached these, or made them by `argmax`."""
    kept = [p for link in pile.links for p in link.parents] if pile.feeds_back else pile.values
    nodes = ancestors(kept, lambda node: node.sure and not node.trailing)
    return not any(weights.certain for node in nodes for weights in node.weights)


def growth_faults(training: Training, piles: list[Pile], finder: CutFinder) -> list[Fault]:
    """One for each pile, less those that only hold on to another one, such as a list of totals."""
    faults: list[Fault] = []
    sites: set[Span] = set()
    for pile in sorted(piles, key=lambda pile: min(map(by_time, pile.values))):
        is_downstream = not pile.links and sites and not surviving(pile.values, frozenset(sites))
        if not is_downstream:
            faults.append(_fault(training, pile, finder))
            if pile.links and faults[-1].cuts:
                sites.update(cut.span for cut in faults[-1].cuts[0])
    return faults


def _fault(training: Training, pile: Pile, finder: CutFinder) -> Fault:
    nodes = ancestors(pile.values, lambda node: node.sure)
    breaks_chain = pile.feeds_back

    def cures(sites: Sites) -> bool:
        if not breaks_chain:
            return not surviving(pile.values, sites)
        graph = surviving([*pile.values, *pile.links], sites)
        return not any(link in graph and link.parents[0] in graph for link in pile.links)

    def on_the_way_in(node: Node) -> bool:
        """Whether it lies within the adding operation, or within a call that leads to it."""
        depth = call_depth(node)
        return depth is not None and pile.place.at(depth).contains(node.span)

    def call_depth(node: Node) -> int | None:
        spans = [level.span for level in node.stack]
        ours = [level.span for level in pile.place.stack]
        return len(spans) if spans == ours[: len(spans)] else None

    def preference(node: Node) -> Any:
        distance = call_distance(node.stack, pile.turn)
        if breaks_chain:
            return 0, distance, node not in pile.links, node.time
        only_rescales = node.op in ("multiply", "copy", "view") and node.form not in (
            "part",
            "index",
        )
        return not on_the_way_in(node), distance, only_rescales and is_linear(node), -node.time

    candidates = nodes
    if pile.links and not breaks_chain:
        # Detaching the total itself would still leave it a graph, so only its terms are cut.
        chain = {node.span for node in training.descendants([*pile.links, *pile.values])}
        candidates = [node for node in nodes if node.span not in chain]
    cuts = finder.find(candidates, cures, preference, pile.turn)
    used = pile.place
    if cuts:
        entry = next(node for node in candidates if node.span == cuts[0][0].span)
        depth = max(call_depth(entry) or 0, len(pile.turn))
        if on_the_way_in(entry):
            used = Place(pile.place.at(depth), pile.place.stack[:depth])
    holders = pile.holders
    if breaks_chain:
        carried = [parent for link in pile.links for parent in link.parents]
        holders = tuple(one.holder for one in holders_of(training, pile.turn, carried))
    steps = (step for current in training.updates for step in current.steps)
    built = _built(nodes, pile)
    return Fault(
        "growth",
        pile.route,
        built=visible(built.place),
        used=visible(used),
        loop=pile.turn[-1].span,
        depth=shared_depth(built.stack, pile.turn),
        cuts=cuts,
        holders=holders,
        never_sent=not any(training.visits.get(node) for node in nodes),
        step=next(
            (step.place for step in steps if step.place.stack[: len(pile.turn)] == pile.turn), None
        ),
    )


def _built(nodes: list[Node], pile: Pile) -> Node:
    """The last real computation of the value that is kept, as near the loop as there is one."""
    chain = {*pile.values, *pile.links} if pile.links else set()
    computed = [n for n in nodes if n.op != "pass" and n not in chain and not n.accumulates]
    return min(
        sorted(computed or nodes, key=by_time, reverse=True),
        key=lambda node: (is_linear(node) and not node.scalar, not node.span.is_in_file),
    )
