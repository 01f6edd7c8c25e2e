"""Whether a count is sure not to be zero. A tensor over zero is nan or inf, and a float raises."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from itertools import pairwise

from ...rewrites.parsed_file import ParsedFile
from .bindings import Function, argument_for, calls_of, last_name, mentions, scope_of, value_given

_DEEPEST = 5


class Divisors:
    def __init__(self, files: Sequence[ParsedFile], additions: Sequence[ast.stmt]) -> None:
        """`additions` are the statements that add to the total, which is a float once one ran."""
        self._files = files
        self._additions = additions

    def is_positive(self, file: ParsedFile, node: ast.expr | None, depth: int = 0) -> bool:
        """A loop that has run had data, so a length or a size counts as positive."""

        def holds(part: ast.expr | None) -> bool:
            return self.is_positive(file, part, depth)

        match node:
            case ast.Constant(int() | float() as number):
                return number > 0
            case ast.BinOp(left, ast.Add(), right):
                return holds(left) or holds(right)
            case ast.BinOp(left, ast.Mult() | ast.Div(), right):
                return holds(left) and holds(right)
            case ast.Call(ast.Name("max"), args):
                return any(map(holds, args))
            case ast.Call(ast.Name("float"), [number]):
                return holds(number)
            case ast.Call(ast.Name("len"), [sized]):
                return not self._is_filled_at_times(file, sized)
            case ast.Call(ast.Attribute(sized, "size" | "numel")):
                return not isinstance(sized, ast.Subscript)
            case ast.Subscript(
                ast.Attribute(sized, "shape") | ast.Call(ast.Attribute(sized, "size"))
            ):
                return not isinstance(sized, ast.Subscript)  # a mask may leave nothing
            case ast.Name() | ast.Attribute() | ast.Subscript() if depth < _DEEPEST:
                return _is_guarded(file, node) or self._holds_positive(file, node, depth + 1)
        return False

    def _is_filled_at_times(self, file: ParsedFile, sized: ast.expr) -> bool:
        methods = (file.parent(one) for one in mentions(file, sized))
        appends = [one for one in methods if one and last_name(one) in ("append", "add", "extend")]
        if appends:
            return not any(self._goes_with_total(file, one) for one in appends)
        return isinstance(sized, ast.ListComp) or (
            isinstance(sized, ast.Subscript) and not isinstance(sized.slice, ast.Constant)
        )

    def _holds_positive(self, file: ParsedFile, node: ast.expr, depth: int) -> bool:
        stores = [n for n in mentions(file, node) if isinstance(getattr(n, "ctx", 0), ast.Store)]
        answers = []
        for target in stores:
            match file.parent(target):
                case ast.AugAssign(_, ast.Add(), step) as adding:
                    if self._goes_with_total(file, adding) and self.is_positive(file, step, depth):
                        return True
                case ast.For(iter=ast.Call(ast.Name("range"), [start, _])):
                    answers.append(self.is_positive(file, start, depth))
                case ast.Tuple([first, _]) as pair if isinstance(
                    loop := file.parent(pair), ast.For
                ):
                    least = _start_of_enumeration(loop) if first is target else None
                    answers.append(self.is_positive(file, least, depth))
                case _:
                    answers.append(self.is_positive(file, value_given(file, target), depth))
        if isinstance(node, ast.Name) and not stores:
            function = scope_of(file, node, node.id)
            answers = [
                self.is_positive(caller, argument_for(call, function, node.id), depth)
                for caller in self._files
                if isinstance(function, Function)
                for call in calls_of(caller, function.name)
            ]
        return bool(answers) and all(answers)

    def _goes_with_total(self, file: ParsedFile, counting: ast.AST) -> bool:
        """It runs whenever the total is added to."""
        statement = file.statement(counting)
        block = file.block(statement)
        for mate in (n for one in self._additions for n in file.lineage(one)):
            if isinstance(mate, ast.stmt) and mate in block:
                first, last = sorted((block.index(mate), block.index(statement)))
                between = (n for one in block[first:last] for n in ast.walk(one))
                if not any(isinstance(n, ast.Continue | ast.Break) for n in between):
                    return True
        return False


def _start_of_enumeration(loop: ast.For) -> ast.expr | None:
    match loop.iter:
        case ast.Call(ast.Name("enumerate"), [_, start]):
            return start
        case ast.Call(ast.Name("enumerate"), _, [ast.keyword("start", start)]):
            return start
    return None


def _is_guarded(file: ParsedFile, node: ast.expr) -> bool:
    """It is read under `if count:` or `if count > 0:`."""
    code = ast.unparse(node)
    for inner, outer in pairwise(file.lineage(node)):
        if isinstance(outer, ast.If | ast.IfExp):
            body = outer.body if isinstance(outer, ast.If) else [outer.body]
            if inner in body and ast.unparse(outer.test) in (code, f"{code} > 0", f"{code} != 0"):
                return True
    return False
