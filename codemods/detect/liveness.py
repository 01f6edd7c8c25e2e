"""Which values have a graph. It is settled after the run, since evidence may come late."""

from __future__ import annotations

from ..autograd.trace import Backward, Node, Step, Trace
from ..core.faults import shared_depth
from .walks import ancestors, summands


def settle(trace: Trace) -> None:
    """Set `live`, `sure` and `scalar`, given that what is sent backward has a graph."""
    backwards = [event for event in trace.events if isinstance(event, Backward)]
    propagate(trace.nodes)
    learned = False
    for backward in backwards:
        learned |= _recognise_losses(backward)
    if learned:
        propagate(trace.nodes)
    has_optimizer = any(isinstance(event, Step) and not event.by_hand for event in trace.events)
    for backward in backwards:
        if not _is_explained(backward, has_optimizer) and _recognise_modules(backward):
            propagate(trace.nodes)
    _mark_scalars(trace.nodes, backwards)


def propagate(nodes: list[Node]) -> None:
    for node in nodes:
        if node.op == "cut":
            continue
        if node.op == "unknown" and node.weights:
            if node.weights[0].certain:
                node.op = "module"
            elif node.weights[0].is_loss:
                node.op = "compare"
            elif node.weights[0].transparent:
                node.op = "compute"
        live = sure = False
        for weights in node.weights:
            live = True
            sure = sure or weights.certain
        for parent in node.parents:
            live = live or parent.live
            sure = sure or parent.sure
        node.live, node.sure = live, sure and node.op != "unknown"


def _recognise_losses(backward: Backward) -> bool:
    """An unknown call whose result is a term of the loss keeps the graph of its arguments."""
    callees = [
        node.weights[0]
        for node in summands(backward.roots)
        if node.op == "unknown" and node.weights and _in_same_turn(node, backward)
    ]
    for callee in callees:
        callee.is_loss = True
    return bool(callees)


def _is_explained(backward: Backward, has_optimizer: bool) -> bool:
    """An input that is differentiated against gives a graph, but nothing for a step to train."""
    if not (has_optimizer and backward.fills_grad):
        return any(root.sure for root in backward.roots)
    nodes = ancestors(backward.roots, lambda node: node.sure)
    return any(w.certain and (w.listed or not w.grad_read) for node in nodes for w in node.weights)


def _recognise_modules(backward: Backward) -> bool:
    """Where nothing else could give the loss a graph, the unknown objects that it calls must."""
    calls = [
        node
        for node in ancestors(backward.roots, lambda node: node.live)
        if node.op in ("unknown", "compare", "compute")
        and node.weights
        and node.weights[0].callable_object
        and _in_same_turn(node, backward)
    ]
    parts = [node for node in calls if node.weights[0].owner and node.weights[0].owner.certain]
    suspects = parts or [node for node in calls if node.op != "compare"] or calls
    for node in suspects:
        node.weights[0].certain = True
    return bool(suspects)


def _in_same_turn(node: Node, backward: Backward) -> bool:
    stack = backward.place.stack
    loops = [depth for depth, level in enumerate(stack) if level.kind == "loop"]
    return not loops or shared_depth(node.stack, stack) > loops[0]


def _mark_scalars(nodes: list[Node], backwards: list[Backward]) -> None:
    def is_operator(node: Node) -> bool:
        return node.op in ("add", "subtract", "multiply") and not node.name

    roots = [root for backward in backwards if backward.scalar for root in backward.roots]
    sums = ancestors(roots, lambda node: node.op == "pass" or is_operator(node))
    for node in (*roots, *(parent for total in sums for parent in total.parents)):
        node.scalar = node.tensor = True
    for node in nodes:
        if is_operator(node) and node.parents and not node.weights:
            node.scalar = node.scalar or all(parent.origin.scalar for parent in node.parents)
