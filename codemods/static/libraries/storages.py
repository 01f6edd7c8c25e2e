"""A tensor's storage: the views that share it, the nodes that save it, and writes to it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ...autograd.trace import (
    Form,
    Handover,
    Node,
    Op,
    Optimizer,
    Receiver,
    Saved,
    Step,
    Weights,
    Write,
)
from ..machine import Machine, is_trainable
from ..values import Cell, Opaque, storage_of, tensor


def save(node: Node | None, saved: Iterable[Opaque | Weights]) -> None:
    """Says exactly what an operation saved of its operands, its weights and its result."""
    if node is not None and node.saves:
        storages = (
            one.storage if isinstance(one, Weights) else storage_of(one.cell) for one in saved
        )
        node.saved = tuple([Saved(storage, node.time) for storage in storages])


def view_of(value: Opaque, node: Node | None, protected: bool = False) -> Opaque:
    """A view is `protected` if it is one of several that one call returns."""
    result = tensor(node)
    result.cell.viewed = value.cell
    result.cell.is_protected = protected or value.cell.is_protected
    return result


def write(
    m: Machine,
    target: Opaque,
    sources: list[Opaque],
    form: Form,
    saves: bool = False,
    op: Op = "copy",
    saved: Sequence[Opaque] | None = None,
) -> Opaque:
    """Changes a tensor in place, which chains the sources' graphs onto its history.

    If it `saves`, that is the sources, or else `saved`, in which `target` stands for the result.
    """
    cell = base = target.cell
    silent = cell.is_data
    while base.viewed is not None:
        base = base.viewed
        silent = silent or base.is_data
    base.writes += 1
    is_cut = cell is not base and (cell.is_detached or bool(cell.node and cell.node.op == "cut"))
    if base.leaf is not None and (silent or is_cut or not m.grad_enabled):
        update_by_hand(m, [base.leaf], silent)
        return target
    event = Write(m.tick(), m.place, storage_of(cell), silent, m.guesses)
    m.trace.writes.append(event)
    if not m.grad_enabled:
        return target
    m.effects += base.node is None or base.node.stack != m.stack
    written = target if cell is base or silent or is_cut else Opaque(base)
    node = event.node = m.operation(op, [written, *sources], form, saves)
    if node is None:
        return Opaque(cell)
    event.protected = cell.is_protected
    event.leaf = _trainable_leaf(written.cell)
    if saves:
        # The operands are saved before the write, and the result after it.
        node.saved = tuple(
            Saved(storage_of(one.cell), node.time if one is target else event.time - 1)
            for one in (sources if saved is None else saved)
        )
    if node.live or any(source.cell.node or source.cell.leaf for source in sources):
        node.whole = form == "function"
        node.scalar = bool(cell.scalar or (written.node and written.node.origin.scalar))
        cell.node = written.cell.node = node
    return Opaque(cell)


def update_by_hand(m: Machine, weights: list[Weights], silent: bool = False) -> None:
    if m.backwards or m.trace.nodes:
        m.record(Step(m.tick(), m.place, Optimizer("", weights), True, silent, m.guesses))


def hand_over(m: Machine, value: Opaque, to: Receiver) -> None:
    """It is given to something that refuses some tensors that require grad."""
    node, leaf = value.node, _trainable_leaf(value.cell)
    if leaf is not None or (node is not None and node.live):
        event = Handover(m.tick(), m.place, to, None if leaf else node, leaf, m.grad_enabled)
        m.trace.handovers.append(event)


def _trainable_leaf(cell: Cell) -> Weights | None:
    return cell.leaf if cell.leaf is not None and is_trainable(cell.leaf) else None
