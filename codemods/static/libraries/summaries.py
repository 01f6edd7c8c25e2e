"""A network that only turns tensors into one tensor is run once, and is one node from then on."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import takewhile
from typing import NamedTuple

from ...autograd.graph import ancestors, is_linear
from ...autograd.storage import Versions
from ...autograd.trace import Node, Op, Weights
from ..machine import Machine
from ..values import (
    MISSING,
    Instance,
    Keywords,
    Opaque,
    Value,
    is_constant,
    storage_of,
    tensor,
    unknown,
)
from . import storages

# Past this many nodes, a network that runs without autograd is not worth entering.
_LARGE_TRACE = 3000
_KEEPS_NO_HISTORY = ("discrete", "logging")


class Summary(NamedTuple):
    op: Op
    inputs: tuple[int, ...]  # the arguments that the result comes from
    weights: tuple[Weights, ...]
    saved_inputs: tuple[int, ...]
    saved_weights: tuple[Weights, ...]
    saves_result: bool


def call(
    m: Machine,
    module: Instance,
    args: list[Value],
    kwargs: Keywords,
    run: Callable[[], Value],
    parts: Callable[[], Iterable[Value]],
) -> Value:
    """What `run` gives. `parts` lists the modules whose attributes it may depend on."""
    given = [*args, *kwargs.values()]
    if not all(type(value) is Opaque or is_constant(value) for value in given):
        return run()
    key = (
        m.generation,
        m.grad_enabled,
        module.attributes.get("training"),
        *kwargs,
        *map(_signature, given),
    )
    summary = module.summaries.get(key)
    if summary is None and not m.grad_enabled and len(m.trace.nodes) > _LARGE_TRACE:
        return unknown()
    if summary is None:
        first, started, effects = len(m.trace.nodes), m.clock, (m.effects, len(m.trace.events))
        inputs = [value.node if type(value) is Opaque else None for value in given]
        result = run()
        is_pure = effects == (m.effects, len(m.trace.events)) and not any(
            type(value) is Opaque and value.node is not node
            for value, node in zip(given, inputs, strict=True)
        )
        summary = _summarise(m, result, given, started) if is_pure else None
        if summary is None:
            return result
        del m.trace.nodes[first:]
        module.summaries[key] = summary
        for part in () if module in module.summarised_in else parts():
            if type(part) is Instance:
                part.summarised_in.append(module)
    node = m.operation(
        summary.op, [given[i] for i in summary.inputs], "function", True, summary.weights
    )
    output = tensor(node)
    saved = [*(given[i] for i in summary.saved_inputs), *summary.saved_weights]
    storages.save(node, [*saved, output] if summary.saves_result else saved)
    return output


def _signature(value: Value) -> object:
    if type(value) is not Opaque:
        return type(value), value
    cell, node = value.cell, value.cell.node
    if cell.hint is not MISSING or cell.truth is not None or cell.leaf is not None:
        return cell
    return None if node is None else (node.live, node.sure)


def _summarise(m: Machine, result: Value, given: list[Value], started: int) -> Summary | None:
    last = result.node if type(result) is Opaque and result.cell.tensor else None
    if last is None or last.time <= started or last.origin.scalar or result.cell.leaf:
        return None
    inside = ancestors(
        [last], lambda node: node.time > started and node.form not in _KEEPS_NO_HISTORY
    )
    sources = {p for node in inside for p in node.parents if p.time <= started}
    weights = dict.fromkeys(one for node in inside for one in node.weights)
    inputs = []
    for index, value in enumerate(given):
        if type(value) is Opaque and (value.node in sources or value.cell.leaf in weights):
            inputs.append(index)
    sources -= {given[index].node for index in inputs}
    for index in inputs:
        weights.pop(given[index].cell.leaf, None)
    # State from outside, a cut or an unknown call within are details that a fault may turn on.
    if sources or not all(one.certain and not one.revives for one in weights):
        return None
    if any(n.op == "cut" and (m.grad_enabled or n.form != "no_grad") for n in inside):
        return None
    if m.grad_enabled and not any(node.saves for node in inside):
        return None
    saved = {one.storage for node in inside for one in node.saved}
    if _is_spoilt(m, inside, started):
        return None
    return Summary(
        _op_of(last, started, bool(weights)),
        tuple(inputs),
        tuple(weights),
        tuple(index for index in inputs if storage_of(given[index].cell) in saved),
        tuple(one for one in weights if one.storage in saved),
        storage_of(result.cell) in saved,
    )


def _is_spoilt(m: Machine, inside: list[Node], started: int) -> bool:
    """A write within the network came after one of its nodes saved that tensor."""
    recent = takewhile(lambda write: write.time > started, reversed(m.writer.trace.writes))
    versions, now = Versions(recent), m.tick()
    saved = (one for node in inside for one in node.saved)
    return any(any(versions.between(storage, time, now)) for storage, time in saved)


def _op_of(last: Node, started: int, has_weights: bool) -> Op:
    while last.time > started and last.parents and is_linear(last):
        last = last.parents[0]
    return "log" if last.op == "log" else "module" if has_weights else "compute"
