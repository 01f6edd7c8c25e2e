"""Which nodes a backward needs, to reach the parameters that it is meant to train."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ...autograd.graph import ancestors, leading_to, summands
from ...autograd.trace import Node
from ..training import Update

Edge = tuple[Node, Node]


def needed(
    current: Update, barred: Collection[Node] = (), constant: Collection[Edge] = ()
) -> set[Node]:
    """The nodes through which this backward reaches a trained parameter, or is meant to."""
    among = set(current.nodes).difference(barred)
    nodes = _from_roots(current.event.roots, among, constant)
    inputs = current.event.inputs or ()

    def is_goal(node: Node) -> bool:
        return current.trains(node) or any(p.probed or p in inputs for p in node.parents)

    found: set[Node] = set()
    for node in nodes:
        if is_goal(node) or any(p in found and (node, p) not in constant for p in node.parents):
            found.add(node)
    found |= starved(current, found, barred)
    return found or leading_to(nodes, lambda node: node.weights)


def starved(current: Update, fed: set[Node], barred: Collection[Node] = ()) -> set[Node]:
    """The way from those terms of the loss that a cut keeps from every trained parameter."""
    terms = [
        node
        for node in summands(current.event.roots)
        if node.live and node not in fed and node not in barred and node.op != "pass"
    ]
    # An operand of a sum is a term only once it has been reduced to a loss.
    terms = [node for node in terms if node.scalar or not fed]
    return leading_to(ancestors(terms), current.trains)


def idle_terms(current: Update) -> list[Node]:
    """Those terms of the loss that have no trained parameter behind them at all."""
    useful = leading_to(current.past, current.trains)
    sums = (node for node in summands(current.event.roots) if node.op == "add" and node.scalar)
    idle = [term for node in sums if node in useful for term in node.parents if term not in useful]
    return [term for term in idle if term.origin.scalar]


def _from_roots(roots: Iterable[Node], among: set[Node], constant: Collection[Edge]) -> list[Node]:
    seen = among.intersection(roots)
    for node in sorted(among, key=lambda node: -node.time):
        if node in seen:
            seen.update(p for p in node.parents if p in among and (node, p) not in constant)
    return sorted(seen, key=lambda node: node.time)
