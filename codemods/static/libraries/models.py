"""Reading the models of libraries, and the primitives that they rest on."""

from __future__ import annotations

import ast
import functools
import itertools
from collections.abc import Iterator

from ...core.faults import Level
from ..holders import snapshot_of_self
from ..machine import Machine, is_trainable
from ..values import (
    MISSING,
    TURNS,
    Count,
    Items,
    Keywords,
    Native,
    Opaque,
    Stream,
    Value,
    defines,
    pair,
)
from . import unknowns


@functools.cache
def tree(path: str) -> ast.Module:
    with open(path, "rb") as file:
        return ast.parse(file.read())


def primitive(m: Machine, name: str) -> Native:
    return Native(functools.partial(_PRIMITIVES[name], m))


def _known(m: Machine, args: list[Value], kwargs: Keywords) -> Value:
    value, default = args
    if type(value) is not Opaque:
        return value
    return default if value.cell.hint is MISSING else value.cell.hint


def _may_require_grad(m: Machine, args: list[Value], kwargs: Keywords) -> bool:
    if type(args[0]) is not Opaque:
        return False
    cell = args[0].cell
    if cell.leaf is not None:
        return is_trainable(cell.leaf)
    if cell.node is not None:
        return cell.node.live
    is_setting = cell.plain or cell.number or cell.hint is not MISSING
    return not is_setting and (m.trace.caller_unseen or not cell.tensor)


def _call_hook(m: Machine, args: list[Value], kwargs: Keywords) -> Value:
    owner, name, *given = args
    return m.call_method(owner, name, given) if defines(owner, name) else None


def _iterations(m: Machine, args: list[Value], kwargs: Keywords) -> Stream:
    """The loop is the call that entered the model. Without autograd, one batch shows all."""
    loader, owner = args

    def run() -> Iterator[Value]:
        outer, started, span, run = m.stack, m.turn_started, m.span, m.tick()
        given = m.iterate(loader).iterator if type(loader) is Stream else ()
        batches = itertools.chain(given, (unknowns.fresh(m) for _ in itertools.count()))
        periodic_tests = m.loops.periodic_tests
        for turn in range(TURNS + 1 if m.grad_enabled else 1):
            if turn == TURNS and m.loops.periodic_tests == periodic_tests:
                break  # only what happens every few batches needs one more
            m.stack, m.turn_started = (*outer, Level("loop", span, run, turn)), m.clock
            yield pair(Count(turn), next(batches))
            if m.detailed:
                snapshot_of_self(m, owner)
        m.stack, m.turn_started = outer, started

    return Stream(lambda: Items(run(), long=True, open=True))


_PRIMITIVES = {
    "known": _known,
    "may_require_grad": _may_require_grad,
    "call_hook": _call_hook,
    "iterations": _iterations,
}
