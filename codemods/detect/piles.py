"""Graphs that pile up as a loop runs: chained from turn to turn, or kept in a container."""

from __future__ import annotations

import itertools
from collections import defaultdict
from dataclasses import dataclass

from ..autograd.graph import ancestors, by_time, is_linear, leading_to
from ..autograd.trace import Keep, Node
from ..core.faults import Holder, Place, Route, Span, Stack
from .moments import parting_loop
from .training import Training


@dataclass(eq=False)
class Pile:
    route: Route
    turn: Stack  # down to the loop in which it grows
    place: Place  # the operation that adds to it
    values: list[Node]  # the values that must lose their graph, or whose chain must break
    links: list[Node]  # for a chain, the nodes that read the turn before
    purpose: object  # if any run sends a pile with this key backward, it is no leak
    is_needed: bool
    holders: tuple[Holder, ...] = ()
    feeds_back: bool = False  # each turn computes from the last, so the chain itself must be cut


def find_piles(training: Training) -> list[Pile]:
    return [*_chains(training), *_containers(training)]


def _chains(training: Training) -> list[Pile]:
    links: dict[object, list[tuple[Node, Node, int]]] = defaultdict(list)
    for node in training.trace.nodes:
        if not node.sure:
            continue
        for parent in node.parents:
            if parent.sure and parent.stack is not node.stack:
                loop = parting_loop(parent.stack, node.stack)
                if loop is not None and _may_be_long(training, node.stack, loop):
                    earlier = parent.origin
                    links[loop, earlier.place.site].append((node, earlier, loop))
    piles: list[Pile] = []
    feeding: dict[Span, Pile] = {}
    for found in links.values():
        _, earlier, loop = found[0]
        pile = _chain(training, earlier, loop, [node for node, *_ in found])
        if pile is None:
            continue
        # The parts of one state, such as (h, c), are one fault.
        first = (
            feeding.setdefault(pile.turn[-1].span, pile)
            if pile.feeds_back and not pile.is_needed
            else pile
        )
        if first is pile:
            piles.append(pile)
        else:
            first.values += pile.values
            first.links += pile.links
    return piles


def _chain(training: Training, earlier: Node, loop: int, links: list[Node]) -> Pile | None:
    turn = links[0].stack[: loop + 1]
    entries = [link for link in links if link.stack[: loop + 1] == turn]
    following = [n for n in training.descendants(entries) if n.sure and n.stack[: loop + 1] == turn]
    site = earlier.place.site
    again = min((n for n in following if n.place.site == site), key=by_time, default=None)
    if again is None:
        return None
    cycle = sorted(set(following).intersection(ancestors([again], lambda n: n.sure)), key=by_time)
    if set(entries).isdisjoint(cycle):
        return None  # something unknown lies between, and may well cut
    link = cycle[0]
    visits = [other for node in links for other in training.visits.get(node, ())]
    # Each backward walks the whole chain, and only raises nothing since no link saves a tensor.
    walked_again = not any(other.expired for other in visits) and any(
        not first.event.retain
        and parting_loop(first.event.place.stack, then.event.place.stack) == loop
        for entry in entries
        for first, then in itertools.pairwise(training.visits.get(entry, ()))
    )
    terms = {
        node: [p for p in node.parents if p.sure and p not in cycle and p.origin is not earlier]
        for node in cycle
    }
    joins = [node for node in cycle if terms[node]]
    is_sum = bool(joins) and not walked_again and all(map(is_linear, cycle))
    route: Route = "carried"
    if is_sum and any(node.accumulates for node in cycle):
        route = "summed"
    elif is_sum and any(node.form in ("cat", "stack", "setitem") for node in joins):
        route = "stored"
    elif is_sum and all(term.origin.scalar for node in joins for term in terms[node]):
        route = "summed"
    is_differentiated = any(node.origin.probed for node in cycle) and not _is_adaptation(again)
    if not (visits or is_differentiated or _has_own_graph([again], turn)):
        return None
    sites = {node.place.site for node in (joins if is_sum else [again])}
    values = [n for site in sites for n in training.at[site[0]] if n.sure and n.place.site == site]
    return Pile(
        route,
        turn,
        joins[0].place if is_sum else link.place,
        values,
        links,
        purpose=(turn[-1].span, earlier.span),
        is_needed=bool(visits) and not walked_again,
        feeds_back=not is_sum,
    )


def _is_adaptation(value: Node) -> bool:
    """A network's weights after a few steps by hand, as in meta-learning: nothing is saved."""
    leaves = (weights for node in ancestors([value], is_linear) for weights in node.weights)
    return any(weights.listed or weights.is_parameter for weights in leaves)


def _containers(training: Training) -> list[Pile]:
    keeps: dict[object, list[Keep]] = defaultdict(list)
    for event in training.trace.events:
        if isinstance(event, Keep) and any(node.live for node, _ in event.held):
            keeps[event.place.site].append(event)
    piles = []
    for events in keeps.values():
        held = [(event, node, holder) for event in events for node, holder in event.held]
        is_needed = any(
            other.event.time > event.time
            for event, node, _ in held
            for other in training.visits.get(node, ())
        )
        # The gradient that a backward has left on a kept tensor may be read later.
        is_needed |= any(n.origin.probed and training.visits.get(n.origin) for _, n, _ in held)
        turn = _growing_loop(training, events)
        values = [node for _, node, _ in held if node.sure]
        holders = tuple(dict.fromkeys(holder for _, node, holder in held if holder and node.sure))
        if turn or is_needed:
            place = events[-1].place
            piles.append(Pile("stored", turn, place, values, [], place.span, is_needed, holders))
    return piles


def _growing_loop(training: Training, events: list[Keep]) -> Stack:
    """The innermost long loop, two turns of which put graphs of their own into one container."""
    best: Stack = ()
    last: dict[int, Keep] = {}
    for event in events:
        previous, last[event.container] = last.get(event.container), event
        if previous is None:
            continue
        loop = parting_loop(previous.place.stack, event.place.stack)
        if loop is None or loop < len(best) or not _may_be_long(training, event.place.stack, loop):
            continue
        turn = event.place.stack[: loop + 1]
        if _has_own_graph([node for node, _ in event.held], turn):
            best = turn
    return best


def _has_own_graph(values: list[Node], turn: Stack) -> bool:
    nodes = ancestors(values, lambda node: node.sure and node.stack[: len(turn)] == turn)
    return bool(leading_to(nodes, lambda n: n.op != "view" and any(w.certain for w in n.weights)))


def _may_be_long(training: Training, stack: Stack, loop: int) -> bool:
    """Loops within a network's forward pass are part of that one pass."""
    is_over_steps = stack[loop].kind == "loop" or stack[loop].run in training.stepping_loops
    return is_over_steps and all(level.kind != "forward" for level in stack[:loop])
