"""Making a driver's calls, as a caller that is out of sight would."""

from __future__ import annotations

import ast
import sys

from ..core.driver import Call, Driver
from ..core.faults import DRIVER
from .abstract_values import Class, External, GradState, Keywords, SourceModule, Value, unknown
from .machine import Machine
from .python import importing, loops
from .run_state import CallFrame


def drive(m: Machine, module: SourceModule, driver: Driver) -> None:
    m.writer.trace.caller_unseen = True
    m.frame, m.grad = CallFrame(SourceModule(DRIVER, "").scope, _site(0)), GradState()
    owner: Value = module
    if driver.owner is not None:
        cls = _class_of(m, module, driver.owner.name, driver.loose_methods)
        owner = m.frame.scope.names["self"] = m.call(cls, *_arguments(driver.owner))
    if driver.manner == "lightning":
        lightning = importing.find_module(m, "lightning", m.entry)
        m.call_method(m.call_method(lightning, "Trainer", []), "fit", [owner])
    elif driver.manner == "once":
        _make_calls(m, owner, driver.calls)
    else:
        layer = m.call(External("torch.nn.Linear"), [unknown(), unknown()])
        for _ in loops.iterations(m, m.frame.site, m.iterate(unknown())):
            if driver.manner == "layer":
                _train_through(m, layer, owner, driver.calls[0])
            else:
                _make_calls(m, owner, driver.calls)


def _site(number: int) -> ast.AST:
    """A place that overlaps all of a rehearsal's driver, and differs from each other number's."""
    return ast.Pass(lineno=0, col_offset=number, end_lineno=sys.maxsize, end_col_offset=0)


def _arguments(call: Call) -> tuple[list[Value], Keywords]:
    return [unknown() for _ in range(call.positional)], {key: unknown() for key in call.keywords}


def _class_of(m: Machine, module: SourceModule, name: str, loose_methods: tuple[str, ...]) -> Value:
    if name:
        return m.attribute(module, name)
    cls = Class(ast.ClassDef("self", [], [], [], []), module.scope)
    cls.base = "?"
    cls.attributes = {method: m.attribute(module, method) for method in loose_methods}
    return cls


def _make_calls(m: Machine, owner: Value, calls: tuple[Call, ...]) -> None:
    for number, call in enumerate(calls, 1):
        m.frame.site = _site(number)
        m.call_method(owner, call.name, *_arguments(call))


def _train_through(m: Machine, layer: Value, owner: Value, forward: Call) -> None:
    m.frame.site = _site(1)
    args, kwargs = _arguments(forward)
    args[:1] = [m.call(layer, [unknown()])]
    m.frame.site = _site(2)
    output = m.call(owner, args, kwargs)
    m.frame.site = _site(3)
    m.call_method(m.call_method(output, "sum", []), "backward", [])
