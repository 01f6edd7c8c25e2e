"""What use proves about the results of unseen code, which may be tensors or anything else."""

from __future__ import annotations

from collections.abc import Iterable

from ..autograd.trace import Node
from .abstract_values import Opaque, Value
from .cells import Cell
from .machine import Machine


def doubt(m: Machine, cell: Cell, node: Node, is_presumed: bool = False) -> None:
    """The node gives this value, of which nothing is known until it is used."""
    if cell.doubt is None:
        cell.doubt = "presumed" if is_presumed else "anything"
    m.writer.doubted.append((node, cell))


def used_as_tensor(cell: Cell) -> None:
    if cell.doubt and not cell.is_tested:
        cell.doubt = ""


def used_in_arithmetic(cell: Cell) -> None:
    """A network's whole result is no number, but any item or field of it may be."""
    if cell.doubt == "graphless" or (
        cell.doubt == "anything" and cell.unseen.result is not None and not cell.is_tested
    ):
        cell.doubt = "number"
    elif cell.doubt != "number":
        used_as_tensor(cell)


def inherit(m: Machine, result: Opaque, operands: Iterable[Opaque]) -> None:
    """Arithmetic on what may all be numbers may give a number."""
    cells = [one.cell for one in operands if one.cell.node or one.cell.kind == "tensor"]
    if result.cell.node and cells and all(cell.doubt for cell in cells):
        result.cell.doubt = "number"
        doubt(m, result.cell, result.cell.node)


def may_also_be(m: Machine, value: Opaque, constants: list[object]) -> None:
    """On a path that this run did not take, the function gives one of these in its place."""
    if constants and value.node and value.node.live and not value.cell.doubt:
        value.cell.doubt = "graphless" if None in constants else "number"
        doubt(m, value.cell, value.node.origin)


def used_as_input(value: Value) -> None:
    """It is the first argument of another unseen network or loss."""
    if type(value) is Opaque and value.cell.doubt and not value.cell.is_tested:
        value.cell.doubt = "" if value.cell.doubt == "number" else "presumed"


def tested(cell: Cell) -> None:
    """The program asks for its type, so what it does next proves nothing."""
    if cell.doubt:
        cell.doubt, cell.is_tested = "anything", True


def settle(m: Machine) -> None:
    """Writes into the trace what the whole run has left unproven."""
    for node, cell in m.writer.doubted:
        node.doubt = cell.doubt or ""
    spans = (getattr(expression, "span", None) for expression in m.writer.gave_no_tensor)
    m.writer.trace.mixed.update(filter(None, spans))
