"""The parts of the interpreter, put together."""

from __future__ import annotations

import ast

from ..core.faults import DRIVER
from .guess.graphs import guess_graphs
from .guess.owners import guess_owners
from .machine import Machine, OutOfBudget
from .python import (
    attributes,
    calls,
    conditions,
    expressions,
    imports,
    operators,
    statements,
    subscripts,
)
from .values import Keywords, Module, Value


class Interpreter(Machine):
    evaluate = expressions.evaluate
    attribute = attributes.get_attribute
    set_attribute = attributes.set_attribute
    item = subscripts.get_item
    binary = operators.binary
    iterate = subscripts.iterate
    truth = conditions.truth
    block = statements.block

    def call(self, function: Value, args: list[Value], kwargs: Keywords | None = None) -> Value:
        return calls.call(self, function, args, kwargs or {})

    def run(self, as_main: bool, driver: str) -> None:
        """Execute the entry file, then the driver among its names."""
        module = self.modules[self.entry] = Module(self.entry, "__main__" if as_main else "module")
        try:
            imports.run_module(self, module)
            if driver:
                self._drive(module, driver)
        except OutOfBudget:
            self.bounds_hit.add("the program is too long to follow to its end")
            self.trace.caller_unseen = True  # a backward may yet come for what has piled up
        except RecursionError:
            self.bounds_hit.add("an expression or a chain of calls is nested too deeply to follow")
        for finish in self.at_end:
            finish()
        guess_graphs(self.trace)
        guess_owners(self.trace)

    def _drive(self, module: Module, driver: str) -> None:
        self.trace.caller_unseen = True
        stand_in = Module(DRIVER, "driver")
        stand_in.scope.parent = module.scope
        self.scope, self.grad_enabled = stand_in.scope, True
        for _ in self.block(ast.parse(driver).body):
            pass
