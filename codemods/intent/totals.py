"""A sum that is also the loss: a total for the log, or one step's loss that was never cleared."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from ..core.faults import Reuse
from ..files.project import Project
from ..repairs.proposals import file_at
from ..rewrites.dataflow import binds, mutates, reads, variable_of
from .reading import Reading

if TYPE_CHECKING:
    from ..repairs.total import Total

_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)


def readings(project: Project, fault: Reuse) -> list[Reading]:
    from ..repairs import total as repairs

    total = repairs.Total(project, fault)
    split = Reading(
        fault,
        "keeping a total beside the loss",
        f"`{total.name}` adds up all steps, for the log.",
        repairs=[repairs.split],
    )
    reset = Reading(
        fault,
        "starting the sum afresh for each step",
        f"`{total.name}` holds the last step's loss alone.",
        repairs=[repairs.reset],
    )
    uses = _Uses(total, fault)
    is_shown_elsewhere = _is_read_in_another_file(project, fault, total)
    if not (uses.nodes or is_shown_elsewhere):
        return [reset]
    if reason := next(filter(None, map(uses.needs_one_step, uses.nodes)), ""):
        return [reset, split._replace(objection=reason)]
    if reason := next(filter(None, map(uses.needs_all_steps, uses.nodes)), ""):
        return [split, reset._replace(objection=reason)]
    is_shown_later = is_shown_elsewhere or any(map(uses.is_occasional, uses.nodes))
    if is_shown_later and total.is_direct and len(total.additions) == 1:
        return [split, reset._replace(objection="a sum of one term has no use but as a total")]
    is_shown_after = not all(map(uses.is_in_loop, uses.nodes))
    if is_shown_elsewhere or (is_shown_after and uses.is_cleared_at_times()):
        return [split, reset]
    return [reset, split._replace(objection="nothing takes it as a total over several steps")]


def _is_read_in_another_file(project: Project, fault: Reuse, total: Total) -> bool:
    """Of the files on the way to the backward, where the total is an attribute."""
    spans = (s for s in fault.backward.spans if s.is_in_file and s.path != total.file.path)
    nodes = (node for span in spans for node in ast.walk(file_at(project, span).tree))
    return any(total.is_read_by(node) for node in nodes if isinstance(node, ast.Attribute))


class _Uses:
    """The places that report the total, and what each needs of it."""

    def __init__(self, total: Total, fault: Reuse) -> None:
        self._total, self._file = total, total.file
        self.nodes = total.reports()
        loop = (
            self._file.at(fault.loop) if fault.loop and fault.loop.path == self._file.path else None
        )
        is_called = loop is None or not self._file.encloses(loop, total.first)
        self._steps: list[ast.AST] = [total.scope] if is_called else []
        self._steps += [loop] if isinstance(loop, ast.For | ast.While) else []

    def is_in_loop(self, use: ast.AST) -> bool:
        return any(self._file.encloses(part, use) for part in self._steps)

    def is_occasional(self, use: ast.expr) -> bool:
        return self._file.statement(use) not in self._file.block(self._total.sending)

    def is_cleared_at_times(self) -> bool:
        around = (node for start in self._total.starts() for node in self._file.lineage(start))
        is_attribute = not self._total.name.isidentifier()
        return is_attribute or any(isinstance(node, ast.For | ast.While) for node in around)

    def _divisors(self, use: ast.expr) -> set[str]:
        """The variables of what it is divided by; "" for a constant."""
        operations = (node for node in self._file.lineage(use) if isinstance(node, ast.BinOp))
        divisors = (node.right for node in operations if isinstance(node.op, ast.Div))
        return {path for divisor in divisors for path in reads(divisor) - {"len"} or [""]}

    def needs_one_step(self, use: ast.expr) -> str:
        file, total, divisors = self._file, self._total, self._divisors(use)
        tests = (op for node in file.lineage(use) for op in getattr(node, "ops", ()))
        if (
            self.is_in_loop(use)
            and not divisors
            and any(isinstance(op, _ORDERINGS) for op in tests)
        ):
            return "the loop tests it against a bound that only one step's loss can fall below"
        inner = (n for s in total.additions for n in file.lineage(s) if isinstance(n, ast.For))
        lengths = {p for n in inner if not file.encloses(n, total.sending) for p in reads(n.iter)}
        counts_terms = set(map(variable_of, divisors)) <= set(map(variable_of, lengths))
        return "it is divided by the number of one step's terms" * bool(divisors and counts_terms)

    def needs_all_steps(self, use: ast.expr) -> str:
        total, divisors = self._total, self._divisors(use)
        counts = set().union(*map(mutates, self._steps))
        for loop in self._steps:
            counts |= binds(loop.target) | reads(loop.iter) if isinstance(loop, ast.For) else set()
        if divisors and (total.is_direct or not self.is_in_loop(use) or divisors & counts):
            return "it is divided by a count of steps"
        beside = self._file.block(self._file.statement(use))
        if self.is_occasional(use) and any(
            s in beside and self.is_in_loop(s) for s in total.starts()
        ):
            return "it is cleared each time that it is shown, so it covers the steps in between"
        return ""
