"""Where a graph can be cut without taking a gradient from anything that needs it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import Any

from ..autograd.graph import ancestors, leading_to, summands
from ..autograd.trace import Node
from ..core.faults import Cut, Span, Stack
from .moments import call_distance
from .training import Training, Update

Edge = tuple[Node, Node]
Sites = frozenset[Span]

_ALTERNATIVES = 5
_TAKE_FLOATS = ("float", "int", "logging", "foreign")


def needed(
    current: Update, barred: Collection[Node] = (), constant: Collection[Edge] = ()
) -> set[Node]:
    """The nodes through which this backward reaches a learner, or is meant to."""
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
    """The way to the learners from those terms of the loss that a cut keeps from all of them."""
    terms = [
        node
        for node in summands(current.event.roots)
        if node.live and node not in fed and node not in barred and node.op != "pass"
    ]
    # An operand of a sum is a term only once it has been reduced to a loss.
    terms = [node for node in terms if node.scalar or not fed]
    return leading_to(ancestors(terms), current.trains)


def idle_terms(current: Update) -> list[Node]:
    """Those terms of the loss that have no learner behind them at all."""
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


def surviving(roots: Iterable[Node], sites: Sites) -> set[Node]:
    """The graph behind `roots` once the expressions at `sites` are detached."""
    nodes = ancestors(roots, lambda node: node.sure and not (node.whole and node.span in sites))
    return leading_to(
        nodes,
        lambda node: (
            any(weights.certain for weights in node.weights)
            or any(p.origin.probed and p.whole and p.span in sites for p in node.parents)
        ),
    )


class CutFinder:
    def __init__(self, training: Training, needed_sites: Collection[Span]) -> None:
        self._training = training
        self._needed = needed_sites

    def is_safe(self, node: Node) -> bool:
        return (
            node.whole
            and node.span not in self._needed
            and node.span.is_in_file
            and node.origin.tensor
            and node.origin.otherwise != "None"
        )

    def find(
        self,
        nodes: Iterable[Node],
        cures: Callable[[Sites], bool],
        preference: Callable[[Node], Any],
        home: Stack,
    ) -> tuple[tuple[Cut, ...], ...]:
        """Sets of cuts among `nodes` that cure the fault, best first.

        `preference` gives a tuple. Its first item is a tier, which outranks the number of cuts.
        """
        first_at: dict[Span, Node] = {}
        for node in sorted(filter(self.is_safe, nodes), key=preference):
            first_at.setdefault(node.span, node)
        sites = list(first_at)
        if not sites or not cures(frozenset(sites)):
            return ()
        solutions: list[list[Span]] = []
        for site in sites:
            if len(solutions) < _ALTERNATIVES and cures(frozenset([site])):
                solutions.append([site])
        # Where no one cut is enough, or the best single cut lies further away than several do.
        latest_first = sorted(sites, key=lambda site: -first_at[site].time)
        for order in (sites, latest_first):
            solution = _minimal(order, cures)
            if solution not in solutions:
                solutions.append(solution)

        def describe(solution: list[Span]) -> tuple[Cut, ...]:
            return tuple(self._cut(first_at[site], home) for site in sorted(solution))

        def cost(cuts: tuple[Cut, ...]) -> tuple[int, int]:
            tier = max(preference(first_at[cut.span])[0] for cut in cuts)
            return tier, len(cuts) + max(cut.depth for cut in cuts)

        return tuple(sorted(map(describe, filter(None, solutions)), key=cost))

    def _cut(self, node: Node, home: Stack) -> Cut:
        values = [value for value in self._training.at[node.span] if value.whole and value.live]
        return Cut(
            node.span,
            call_distance(node.stack, home),
            as_float=all(value.origin.scalar for value in values) and self._takes_float(values),
            may_be_number=any(value.origin.otherwise for value in values),
            as_leaf=any(value.origin.probed for value in values),
        )

    def _takes_float(self, values: list[Node]) -> bool:
        for node in self._training.descendants(values).difference(values):
            if node.escapes or node.op in ("unknown", "module", "compare"):
                return False
            if node.op != "pass" and node.form not in ("operator", "divide", *_TAKE_FLOATS):
                return False
        return True


def _minimal(sites: list[Span], cures: Callable[[Sites], bool]) -> list[Span]:
    kept = set(sites)
    for site in reversed(sites):
        if cures(frozenset(kept - {site})):
            kept.remove(site)
    return sorted(kept)
