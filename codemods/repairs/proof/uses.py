"""Every use of what a cut changes, also in the handlers, cells and shell lines that never ran."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection

from ...core.faults import Fault, Leak, Reach, Span
from ...files.project import Project
from ...files.sharing import is_imported
from ...rewrites.dataflow import path_of
from ...rewrites.parsed_file import CannotRewrite, ParsedFile
from ..proposals import file_at
from .aliases import changes_an_alias
from .bindings import (
    Function,
    always_binds,
    argument_for,
    calls_of,
    last_name,
    mentions,
    named,
    scope_of,
    statements_before,
)
from .divisors import Divisors

# The way to the value within the tuples and dicts around it, outermost first.
Slots = tuple[object, ...]

_TAKE_FLOATS = frozenset("print float int round str repr format len".split())
_HAND_ON = frozenset("min max abs sum list tuple sorted zip enumerate reversed".split())
_FILL = frozenset("append appendleft extend insert".split())
_OF_CONTAINERS = _FILL | frozenset("items values keys get pop clear copy".split())
_DIFFERENTIATE = frozenset("backward manual_backward grad grad_fn register_hook".split())
_DIFFERENTIATES = re.compile(rf"\b(?:{'|'.join(_DIFFERENTIATE)})\b")
_NEEDS_TENSOR = "other code may use the total as a tensor, so it cannot become a number"
_NEEDS_GRAPH = "code that the analysis could not follow may send this value backward"


class Uses:
    """Follows values through the text. Of the uses that a run reached, the trace has the facts."""

    def __init__(
        self,
        project: Project,
        fault: Fault,
        sources: Collection[Span],
        reach: Reach,
        gone: Collection[Span] = (),
        through_calls: bool = True,
    ) -> None:
        """The patch changes `sources`, and replaces the reads that are `gone`.

        Without `through_calls` it changes nothing for the other users of the functions on the way.
        """
        reached = self._reached = frozenset(reach.values)
        self._project, self._calls = project, frozenset(reach.calls)
        entry = fault.scenario.entry if fault.scenario else fault.used.span.path
        self._is_shared = any(is_imported(span.path, entry) for span in sources)
        places = (span for place in fault.places for span in place.spans)
        by_path = {span.path: span for span in (*sources, *reached, *places) if span.is_in_file}
        self._files = {path: file_at(project, span) for path, span in by_path.items()}
        nodes = [
            (self._files[s.path], s)
            for s in sorted({*sources, *(reached if through_calls else ())})
            if s.is_in_file
        ]
        found = [(file, node) for file, span in nodes if (node := file.at(span))]
        statements = [file.statement(node) for file, node in found if _adds(node)]
        self._divisors = Divisors(list(self._files.values()), statements)
        self._done: set[tuple[ast.AST, Slots, bool]] = set()
        self._gone = gone
        self._pending: list[tuple[ParsedFile, ast.AST, Slots]] = [(*one, ()) for one in found]
        # The functions that may return it to any caller, as opposed to the one that passed it in.
        self._owners = {f.function(n) for f, s in nodes if s in sources and (n := f.at(s))}
        self._tensor = self._graph = ""
        self._senders: list[Span] = []  # what may differentiate it
        is_handled = False
        self._returns: list[tuple[ast.AST, Slots]] = []
        while self._pending or self._hand_out():
            file, node, slots = self._pending.pop()
            if (node, slots, False) not in self._done and len(slots) < 4:
                self._done.add((node, slots, False))
                self._follow(file, node, slots)
                is_handled |= any(isinstance(n, ast.ExceptHandler) for n in file.lineage(node))
        # The runs took the branches that bear on a backward of theirs, but no handler.
        traced = () if is_handled else reach.backwards
        if not all(any(call.contains(one) for call in traced) for one in self._senders):
            self._graph = _NEEDS_GRAPH

    def allow_cut(self, as_float: bool = False) -> None:
        """Raises where a use rules it out."""
        if self._graph or (as_float and self._tensor):
            raise CannotRewrite(self._graph or self._tensor)

    def _follow(self, file: ParsedFile, node: ast.AST, slots: Slots) -> None:
        """One step outwards, from a node that holds the value."""
        parent = node if isinstance(node, ast.stmt) else file.parent(node)
        onward: Slots | None = None
        match parent:
            case ast.AugAssign(target, operator, value):
                self._check_arithmetic(file, operator, value, is_left=node is not value)
                self._hold(file, target, slots)
                if changes_an_alias(file, parent):
                    self._tensor = "another name for the total follows its `+=` only as a tensor"
            case ast.Assign(targets):
                for target in targets:
                    self._hold(file, target, slots)
            case ast.AnnAssign(target) | ast.NamedExpr(target):
                self._hold(file, target, slots)
                onward = slots if isinstance(parent, ast.NamedExpr) else None
            case ast.For(target) | ast.comprehension(target) if parent.iter is node:
                self._hold(file, target, ())
            case ast.Return() | ast.Yield():
                self._returns.append((file.function(parent), slots))
            case ast.BinOp(ast.Constant(str())) | ast.FormattedValue() | ast.Compare():
                pass
            case ast.BinOp(left, operator, right):
                self._check_arithmetic(file, operator, right, is_left=node is left)
                onward = slots
            case ast.Tuple(parts):
                onward = (parts.index(node), *slots)  # type: ignore[arg-type]
            case ast.Dict(keys, values) if node in values:
                onward = (_constant(keys[values.index(node)]), *slots)
            case ast.Subscript(owner, key) if owner is node:
                wanted = _constant(key)
                is_other = slots and None not in (wanted, slots[0]) and wanted != slots[0]
                onward = None if is_other else slots[1:]
            case ast.Attribute(attr=name):
                onward = self._member(file, node, name)
            case ast.Call() | ast.keyword():
                call = parent if isinstance(parent, ast.Call) else file.parent(parent)
                if isinstance(call, ast.Call):
                    self._pass(file, call, node, slots)
            case ast.List() | ast.ListComp() | ast.GeneratorExp() | ast.DictComp():
                onward = (None, *slots)
            case ast.UnaryOp() | ast.IfExp() | ast.BoolOp() | ast.Starred():
                onward = slots
        if parent and onward is not None:
            self._pending.append((file, parent, onward))

    def _was_reached(self, file: ParsedFile, node: ast.AST) -> bool:
        return isinstance(node, ast.expr) and file.span(node) in self._reached

    def _check_arithmetic(
        self, file: ParsedFile, operator: ast.operator, right: ast.expr, is_left: bool
    ) -> None:
        if isinstance(operator, ast.Div | ast.FloorDiv | ast.Mod):
            if not (is_left and self._divisors.is_positive(file, right)):
                self._tensor = "a float raises where it is divided by zero, and a tensor does not"
        elif isinstance(operator, ast.Pow | ast.MatMult) and type(_constant(right)) is not int:
            self._tensor = _NEEDS_TENSOR  # a root of a negative float is complex

    def _member(self, file: ParsedFile, owner: ast.AST, name: str) -> Slots | None:
        if self._was_reached(file, owner):
            return None
        if name in _DIFFERENTIATE and isinstance(owner, ast.expr):
            self._senders.append(file.span(owner))
        elif name not in _OF_CONTAINERS:
            self._tensor = _NEEDS_TENSOR
        return None if name in ("detach", "item", "data", "tolist", *_FILL) else ()

    def _pass(self, file: ParsedFile, call: ast.Call, node: ast.AST, slots: Slots) -> None:
        name = last_name(call.func)
        if node is call.func or name in _HAND_ON:
            self._pending.append((file, call, ()))
        elif name in _FILL and isinstance(call.func, ast.Attribute):
            self._hold(file, call.func.value, (None, *slots))
        elif name in _TAKE_FLOATS or path_of(call.func).startswith("math."):
            pass
        elif not (self._was_reached(file, node) or file.span(call) in self._calls):
            self._tensor = _NEEDS_TENSOR
            self._senders += [file.span(call)] * (name in _DIFFERENTIATE)
            if not _is_without_autograd(file, call):
                self._pending.append((file, call, ()))
                self._enter(call, node, slots)

    def _enter(self, call: ast.Call, argument: ast.AST, slots: Slots) -> None:
        for file in self._files.values():
            for function in named(file, last_name(call.func), ast.FunctionDef):
                for one in (*function.args.args, *function.args.kwonlyargs):
                    if argument_for(call, function, one.arg) is argument:
                        reads = named(file, one.arg, ast.Name)
                        self._read(file, [n for n in reads if file.encloses(function, n)], slots)

    def _hand_out(self) -> bool:
        """Takes what the owners return to all their callers. False where there is no more."""
        ready = [one for one in self._returns if one[0] in self._owners]
        self._returns = [one for one in self._returns if one not in ready]
        for function, slots in ready:
            self._leave(function, slots)
        return bool(self._pending)

    def _leave(self, function: ast.AST, slots: Slots) -> None:
        if isinstance(function, Function):
            self._expose(function.name)
            for caller in self._files.values():
                calls = calls_of(caller, function.name)
                self._owners.update(map(caller.function, calls))
                self._pending += [(caller, call, slots) for call in calls]

    def _hold(self, file: ParsedFile, target: ast.expr, slots: Slots) -> None:
        """The value is stored here, so each read of that place may give it."""
        if (target, slots, True) in self._done:
            return
        self._done.add((target, slots, True))
        match target:
            case ast.Tuple(parts) | ast.List(parts):
                for index, part in enumerate(parts):
                    if not slots or slots[0] in (index, None):
                        self._hold(file, part, slots[1:])
            case ast.Subscript(owner, key):
                self._hold(file, owner, (_constant(key), *slots))
            case ast.Attribute(attr=name):
                self._expose(name)
                for other in self._files.values():
                    reads = mentions(other, target)
                    self._owners.update(map(other.function, reads))
                    self._read(other, reads, slots)
            case ast.Name(name):
                reads = [one for one in mentions(file, target) if _may_see(file, one, target)]
                if scope_of(file, target, name) is file.tree:
                    self._expose(name)
                    self._owners.update(map(file.function, reads))
                self._read(file, reads, slots)

    def _read(self, file: ParsedFile, found: list[ast.expr], slots: Slots) -> None:
        for one in found:
            if file.span(one) in self._gone:
                continue
            parent = file.parent(one)
            if isinstance(getattr(one, "ctx", None), ast.Load) or isinstance(parent, ast.AugAssign):
                self._pending.append((file, one, slots))

    def _expose(self, name: str) -> None:
        """Code outside the function can get at the value by this name."""
        if self._is_shared:
            self._tensor = _NEEDS_TENSOR
        for path in self._files:
            for code in self._project.source(path).unread:
                if name in re.findall(r"\w+", code):
                    self._tensor = _NEEDS_TENSOR
                    self._graph = _NEEDS_GRAPH if _DIFFERENTIATES.search(code) else self._graph


def allow_cut_of_statement(project: Project, leak: Leak, statement: Span) -> None:
    """Raises where code that no run reached may need a graph that this statement builds."""
    sources = list(filter(statement.contains, leak.reach.values))
    Uses(project, leak, sources, leak.reach, through_calls=False).allow_cut()


def _is_without_autograd(file: ParsedFile, node: ast.AST) -> bool:
    items = (item for outer in file.lineage(node) for item in getattr(outer, "items", ()))
    return any(last_name(getattr(i.context_expr, "func", i)) == "no_grad" for i in items)


def _adds(node: ast.AST) -> bool:
    return isinstance(getattr(node, "op", None), ast.Add | ast.Sub)


def _may_see(file: ParsedFile, read: ast.expr, store: ast.Name) -> bool:
    """False where the variable is sure to have been given another value in between."""
    last = next((s for s in statements_before(file, read) if always_binds(s, store.id)), None)
    is_deferred = any(isinstance(n, ast.Lambda | ast.GeneratorExp) for n in file.lineage(read))
    if last is None or is_deferred or file.function(read) is not file.function(store):
        return True
    loops = [n for n in file.lineage(read) if isinstance(n, ast.For | ast.While)]
    comes_round = any(file.encloses(n, store) and not file.encloses(n, last) for n in loops)
    return comes_round or last.lineno <= store.lineno <= read.lineno


def _constant(node: ast.expr | None) -> object:
    return node.value if isinstance(node, ast.Constant) else None
