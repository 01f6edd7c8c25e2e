"""Facts about syntax that the interpreter asks for again and again, kept on the nodes."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from ..core.faults import Span

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef

NO_GRAD_NAMES = ("no_grad", "inference_mode")
BACKWARD_NAMES = frozenset({"backward", "manual_backward", "grad"})
_TRAINING_NAMES = BACKWARD_NAMES | {"step", "zero_grad"}
_KEEPING_NAMES = frozenset({"append", "extend", "detach", "detach_", "clear"})
_REPORTING_NAMES = frozenset(
    """print save state_dict save_image write flush format join makedirs info debug warning warn
    add_scalar item len str time""".split()
)
_EXITS = frozenset({"exit", "quit", "_exit"})
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_LEAVES = frozenset[type]({ast.Name, ast.Constant})
_LEAVES_AND_SCOPES = _LEAVES.union(_SCOPES)

LEAVES, NOTHING, SOMETHING, KEEPS, TRAINS = range(-1, 4)


def span_of(node: ast.AST, path: str) -> Span:
    try:
        return node.span  # type: ignore[attr-defined, no-any-return]
    except AttributeError:
        span = Span(path, node.lineno, node.col_offset, node.end_lineno, node.end_col_offset)  # type: ignore[attr-defined]
        node.span = span  # type: ignore[attr-defined]
        return span


def dotted(node: ast.AST) -> str:
    """`a.b.c` for such an expression; for others, as much of that as there is."""
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute):
        owner = dotted(node.value)
        return f"{owner}.{node.attr}" if owner else node.attr
    return dotted(node.value) if isinstance(node, ast.Subscript) else ""


def called_name(call: ast.Call) -> str:
    function = call.func
    if isinstance(function, ast.Attribute):
        return function.attr
    return function.id if isinstance(function, ast.Name) else ""


def own_nodes(body: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """All nodes of a body, less those of the functions and classes defined in it."""
    return _walk(body, _LEAVES_AND_SCOPES)


def _walk(roots: Iterable[ast.AST], closed: frozenset[type]) -> Iterator[ast.AST]:
    """As `ast.walk` in half the time, without looking into nodes of the `closed` kinds."""
    pending: list[object] = list(roots)
    while pending:
        node = pending.pop()
        if type(node) is list:
            pending += node
        elif isinstance(node, ast.AST):
            yield node
            if type(node) not in closed:
                for field in node._fields:
                    pending.append(getattr(node, field, None))


def own_statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    pending = list(body)
    while pending:
        statement = pending.pop()
        yield statement
        if not isinstance(statement, _SCOPES):
            for field in ("body", "orelse", "finalbody", "handlers", "cases"):
                pending.extend(getattr(statement, field, ()))


def is_generator(function: FunctionNode) -> bool:
    known: bool | None = getattr(function, "yields", None)
    if known is None:
        known = function.yields = any(  # type: ignore[union-attr]
            isinstance(getattr(statement, "value", None), ast.Yield | ast.YieldFrom)
            for statement in own_statements(function.body)
        )
    return known


def is_recursive(function: FunctionNode | ast.Lambda) -> bool:
    return isinstance(function, FunctionNode) and function.name in called_names(function.body)


def is_stub(function: FunctionNode) -> bool:
    return all(
        isinstance(statement, ast.Pass)
        or (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant))
        for statement in function.body
    )


def branch_weights(branch: ast.If) -> tuple[int, int]:
    """How much each side of an `if` matters to a graph."""
    known: tuple[int, int] | None = getattr(branch, "sides", None)
    if known is None:
        known = branch.sides = (_weight(branch.body), _weight(branch.orelse))  # type: ignore[attr-defined]
    return known


def _weight(body: list[ast.stmt]) -> int:
    weight = NOTHING
    for node in own_nodes(body):
        if isinstance(node, ast.Call):
            name = called_name(node)
            if name in _TRAINING_NAMES:
                return TRAINS
            if name not in _REPORTING_NAMES:
                weight = max(weight, KEEPS if name in _KEEPING_NAMES else SOMETHING)
        elif isinstance(node, ast.For | ast.While | ast.AugAssign):
            weight = max(weight, KEEPS)
        elif isinstance(node, ast.Assign):
            weight = max(weight, SOMETHING)
    if body and isinstance(body[0], ast.If) and isinstance(body[0].body[-1], ast.Break):
        return LEAVES
    return LEAVES if body and _leaves(body[-1], weight) else weight


def _leaves(last: ast.stmt, weight: int) -> bool:
    if isinstance(last, ast.Expr) and isinstance(last.value, ast.Call):
        return called_name(last.value) in _EXITS
    if isinstance(last, ast.Return):
        return weight == NOTHING or last.value is None or isinstance(last.value, ast.Constant)
    return isinstance(last, ast.Break | ast.Continue | ast.Raise)


def evaluates(body: list[ast.stmt]) -> bool:
    """It switches a network to `eval()` and loops: a mode of the script that is worth a run."""
    return "eval" in called_names(body) and any(loops_in(body))


def methods_of(cls: ast.ClassDef) -> list[FunctionNode]:
    return [node for node in cls.body if isinstance(node, FunctionNode)]


def loops_in(body: list[ast.stmt]) -> Iterator[ast.For | ast.While]:
    return (one for one in own_statements(body) if isinstance(one, ast.For | ast.While))


def calls_in(body: list[ast.stmt]) -> Iterator[ast.Call]:
    for statement in body:
        calls: list[ast.Call] | None = getattr(statement, "calls", None)
        if calls is None:
            nodes = _walk([statement], _LEAVES)
            calls = vars(statement)["calls"] = [node for node in nodes if type(node) is ast.Call]
        yield from calls


def called_names(body: list[ast.stmt]) -> set[str]:
    return set(map(called_name, calls_in(body)))
