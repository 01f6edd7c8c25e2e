"""Reads a recording into a `History`: the routes from each loss to its leaves, and who used them.

It runs once the program is over, since walking each graph at its backward would double the cost.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Any

from ..core.faults import Span
from ..runtime.recorder.recording import LeafSeen, RecordedEvent, Recording, Row
from .history import BackwardSeen, History, StepSeen

_MOST_ROUTES = 1e300  # each residual block doubles them

# A node of the graph is its row. A leaf is the complement of its number, and so negative.
Vertex = int


def read_history(recording: Recording) -> History:
    """All but `History.alive`, which depends on the loop in question."""
    return _RouteCounter(recording).read()


class _RouteCounter:
    def __init__(self, recording: Recording) -> None:
        self._rows = [Row(*row) for row in recording["rows"]]
        self._events = [RecordedEvent(*event) for event in recording["events"]]
        self._spans = {key: Span(*span) for key, (span, *_) in recording["sites"]}
        self._names = _names([LeafSeen(*leaf) for leaf in recording["leaves"]], self._events)
        self._used = {leaf for row in self._rows for leaf in row.leaves}
        self._backwards: list[BackwardSeen] = []
        self._reached_by: dict[Vertex, int] = {}  # the first backward to reach each node
        self._stepped_at: dict[Vertex, int] = {}  # how many rows came before a leaf's last step
        self._pending: dict[Vertex, list[int]] = defaultdict(list)  # the makers of its `.grad`
        self._givers: dict[int, int] = {}  # the leaf whose `.grad` each was given, and learns for
        self._clipped: dict[Vertex, bool] = {}  # as in `StepSeen.clipped`
        self._is_scaled = False

    def read(self) -> History:
        steps = []
        for event in self._events:
            if event.kind == "backward":
                self._backwards.append(self._backward(event))
            elif event.kind == "step":
                steps.append(self._step(event))
            elif event.kind == "zero":
                for leaf in event.facts["leaves"]:
                    self._pending.pop(~leaf, None)
            elif event.kind == "clip":
                self._clipped.update((~leaf, self._is_scaled) for leaf in event.facts["leaves"])
            elif event.kind == "scaling":
                self._is_scaled = not event.facts["undoes"]
            elif event.kind == "share":
                giver, taker = event.facts["giver"], event.facts["taker"]
                self._givers[taker], self._pending[~taker] = giver, list(self._pending[~giver])
        return History(self._backwards, steps)

    def _vertices(self, pairs: list[Any]) -> list[Vertex]:
        found = (self._origin(row) if leaf is None else ~leaf for row, leaf in pairs)
        return [vertex for vertex in found if vertex is not None]

    def _origin(self, row: int | None) -> Vertex | None:
        while row is not None and self._rows[row].kind in ("pass", "same"):
            row = self._rows[row].parents[0]
        return row if row is not None and self._rows[row].kind == "graph" else None

    def _graph(self, roots: list[Vertex]) -> dict[Vertex, list[Vertex]]:
        """Every vertex behind `roots` with its parents, each after all of these."""
        graph: dict[Vertex, list[Vertex]] = {}
        pending = list(roots)
        while pending:
            vertex = pending.pop()
            if vertex not in graph:
                graph[vertex] = []
                if vertex >= 0:
                    row = self._rows[vertex]
                    nodes = (node for node in map(self._origin, row.parents) if node is not None)
                    graph[vertex] = [*nodes, *(~leaf for leaf in row.leaves)]
                    pending += graph[vertex]
        return dict(sorted(graph.items()))

    def _backward(self, event: RecordedEvent) -> BackwardSeen:
        facts, index = event.facts, len(self._backwards)
        roots = self._vertices(facts["roots"])
        graph = self._graph(roots)
        leaves = [vertex for vertex in reversed(graph) if vertex < 0]
        ends = leaves if facts["inputs"] is None else self._vertices(facts["inputs"])
        ends = list(dict.fromkeys(ends))
        bits = {vertex: 1 << position for position, vertex in enumerate(ends)}
        behind: dict[Vertex, int] = {}
        through: dict[Span, int] = defaultdict(int)
        visited, outdated = [], set()
        for vertex, parents in graph.items():
            mask = 0
            for parent in parents:
                mask |= behind[parent]
                if behind[parent] and self._stepped_at.get(parent, -1) > vertex:
                    outdated.add(vertex)
            behind[vertex] = mask | bits.get(vertex, 0)
            if mask:
                visited.append(vertex)
                through[self._spans[self._rows[vertex].site]] |= mask
        met = {vertex for vertex in visited if vertex in self._reached_by}
        counts = _count_routes(graph, roots, met | outdated)
        routes = {}
        for position, end in enumerate(ends):
            is_leaf = facts["fills_grad"] and end < 0
            routes[self._names[~end] if is_leaf else f"input {position + 1}"] = counts[end]
            if is_leaf and counts[end][0]:
                self._pending[end].append(index)
                self._clipped.pop(end, None)
        seen = BackwardSeen(
            self._spans[event.site],
            facts["trouble"] or ("stale" if outdated else ""),
            facts["loss"],
            retains=bool(facts["retain_graph"]) and not facts["create_graph"],
            fills_grad=facts["fills_grad"],
            routes=routes,
            through=dict(through),
            met=sorted({self._reached_by[vertex] for vertex in met}),
        )
        for vertex in () if facts["create_graph"] else visited:
            self._reached_by.setdefault(vertex, index)
        return seen

    def _step(self, event: RecordedEvent) -> StepSeen:
        facts = event.facts
        by_hand, idle, fed = "optimizer" not in facts, set(facts["idle"]), {}
        for leaf in facts["leaves"]:
            if by_hand or leaf not in idle:
                self._stepped_at[~leaf] = event.rows
            if leaf in idle:
                self._pending.pop(~leaf, None)
            sources = [k for k in self._pending.get(~leaf, ()) if k >= facts.get("zeroed_at", 0)]
            if sources and facts["uses_grad"]:
                fed[self._names[self._givers.get(leaf, leaf)]] = sources
        site = self._spans[event.site]
        flat = frozenset(self._names[facts["leaves"][k]] for k in facts.get("flat", ()))
        unfed = frozenset(self._names[leaf] for leaf in idle & self._used)
        felt = (leaf for leaf in facts["leaves"] if ~leaf in self._clipped and leaf not in idle)
        clipped = tuple((self._names[leaf], self._clipped[~leaf]) for leaf in felt)
        return StepSeen(
            site, len(self._backwards), by_hand, fed, facts["weights"], flat, unfed, clipped
        )


def _count_routes(
    graph: dict[Vertex, list[Vertex]], roots: list[Vertex], old: set[Vertex]
) -> dict[Vertex, tuple[float, float]]:
    """The routes from the roots to each vertex: all of them, and those that avoid `old`."""
    counts: dict[Vertex, tuple[float, float]] = defaultdict(lambda: (0.0, 0.0))
    counts.update((root, (float(times),) * 2) for root, times in Counter(roots).items())
    for vertex in reversed(graph):
        every, fresh = counts[vertex]
        for parent in graph[vertex]:
            total, fresh_total = counts[parent]
            counts[parent] = (
                min(total + every, _MOST_ROUTES),
                min(fresh_total + (0 if vertex in old else fresh), _MOST_ROUTES),
            )
    return counts


def _names(leaves: list[LeafSeen], events: list[RecordedEvent]) -> list[str]:
    """Names on which two runs agree, though a repair may add or remove other leaves."""
    steps = (event.facts["leaves"] for event in events if event.kind == "step")
    stepped = dict.fromkeys(
        leaf for listed in steps for leaf in listed if not leaves[leaf].is_listed
    )
    order = {leaf: position for position, leaf in enumerate(stepped)}
    counts: Counter[tuple[str, bool]] = Counter()
    names = []
    for number, leaf in enumerate(leaves):
        counts[leaf.name, leaf.is_listed] += 1
        suffix = f"{leaf.is_listed} {counts[leaf.name, leaf.is_listed]}"
        names.append(f"{leaf.name or 'a parameter'}#{order.get(number, suffix)}")
    return names
