"""The statements of one training step, in the function that has both its backward and its step."""

from __future__ import annotations

import ast

from ...core.faults import Place, shared_depth
from ...core.gradient_faults import WrongGradient
from ...files.project import Project
from ...rewrites.changes import Copy, Template
from ...rewrites.parsed_file import CannotRewrite
from ..proposals import file_at


class Turn:
    def __init__(self, project: Project, fault: WrongGradient) -> None:
        self.fault = fault
        self.file = file_at(project, fault.step.span)
        self.step = self.file.statement(fault.step.span)
        self.function = self.file.function(self.step)

    @property
    def call(self) -> ast.Call:
        call = self.file.node(self.fault.step.span)
        if not isinstance(call, ast.Call) or method_of(call) != "step":
            raise CannotRewrite("the step is made by a library, or by hand")
        return call

    @property
    def scaler(self) -> ast.expr | None:
        """In `scaler.step(optimizer)`."""
        return receiver_of(self.call) if self.call.args and not self.fault.is_in_closure else None

    @property
    def optimizer(self) -> ast.expr:
        return self.call.args[0] if self.scaler else receiver_of(self.call)

    @property
    def clearing(self) -> Template:
        return Template("OPTIMIZER.zero_grad()", OPTIMIZER=Copy(self.file, self.optimizer))

    def statement_of(self, place: Place) -> ast.stmt:
        """What the step's function was executing at that moment."""
        for span in reversed(place.spans):
            node = self.file.at(span) if span.path == self.file.path else None
            if node and self.file.function(node) is self.function:
                return self.file.statement(node)
        raise CannotRewrite("the backward and the step are in different functions")

    def clearings(self) -> list[ast.Expr]:
        """The statements of the function's loop, or of all of it, that call `zero_grad`."""
        depth = shared_depth(self.fault.backward.stack, self.fault.step.stack)
        loops = [level.span for level in self.fault.step.stack[:depth] if level.kind == "loop"]
        loop = self.file.at(loops[-1]) if loops and loops[-1].path == self.file.path else None
        around = loop if loop and self.file.function(loop) is self.function else self.function
        found = [node for node in ast.walk(around) if isinstance(node, ast.Expr)]
        found = [node for node in found if method_of(node.value) == "zero_grad"]
        return sorted(found, key=lambda node: (not self.is_own(node), node.lineno))

    def is_own(self, clearing: ast.Expr) -> bool:
        return ast.unparse(receiver_of(clearing.value)) == ast.unparse(self.optimizer)

    def with_update(self) -> list[ast.stmt]:
        """The step, and the `scaler.update()` that follows it."""
        block = self.file.block(self.step)
        following = block[block.index(self.step) + 1 :][:1] if self.scaler else []
        return [self.step, *(s for s in following if method_of(getattr(s, "value", s)) == "update")]


def method_of(node: ast.AST) -> str:
    function = node.func if isinstance(node, ast.Call) else None
    return function.attr if isinstance(function, ast.Attribute) else ""


def receiver_of(call: ast.expr) -> ast.expr:
    assert isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute)
    return call.func.value


def precedes(first: ast.stmt, second: ast.stmt) -> bool:
    return (first.lineno, first.col_offset) < (second.lineno, second.col_offset)
