"""The state of one abstract run, and the operations that its parts need of each other."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence

from ..autograd.trace import Event, Form, Keep, Node, Op, Saved, Snapshot, Trace, Weights
from ..core.faults import Place, Span, Stack
from ..files.project import Project
from .guess.names import Guess
from .search.paths import Path
from .syntax import dotted, span_of
from .values import Cell, Items, Keywords, Map, Module, Opaque, Scope, Seq, Value, storage_of

# Statements that one run may execute. Few training scripts take a tenth of it.
BUDGET = 100_000
_THRIFTY_AFTER = 5_000


class OutOfBudget(Exception):
    pass


class Machine(ABC):
    def __init__(self, project: Project, entry: str, path: Path, *, detailed: bool) -> None:
        self.project = project
        self.entry = entry
        self.path = path
        self.detailed = detailed  # take snapshots, which only a repair needs
        self.trace = Trace()
        self.modules: dict[str, Module] = {}
        self.scope: Scope = Module(entry, "").scope
        self.site: ast.AST = ast.Pass(lineno=1, col_offset=0, end_lineno=1, end_col_offset=0)
        self.stack: Stack = ()
        self.grad_enabled = True
        self.clock = 0
        self.budget = BUDGET
        self.guesses: frozenset[int] = frozenset()
        self.running: list[ast.AST] = []  # the functions being executed
        self.called: set[tuple[str, int, str]] = set()  # every function entered
        self.mistakes: set[tuple[Span, str]] = set()  # operations that are sure to raise
        self.bounds_hit: set[str] = set()
        self.grown: list[Seq | Map] = []  # containers that were added to
        self.backwards = 0
        self.steps = 0
        self.training_loops: list[object] = []  # finished loops that ran a backward
        self.activity = 0  # counts graph nodes, events, and changes to networks
        self.loops_with_graphs: dict[Span, bool] = {}  # for each loop that has run several turns
        self.trainers: frozenset[str] = frozenset()  # the entry's functions that lead to one
        self.raised = False  # the statement being executed has raised, within a `try`
        self.unstepped = False  # a backward has run since the last step
        self.periods = 0  # tests of a counter that the first turn of a loop does not meet
        self.effects = 0  # stores that outlive the call that makes them
        self.generation = 0  # changes with any `requires_grad` or hook, which outdates summaries
        self.without_grad: set[str] = set()  # what was called while autograd was off
        self.unknown_keys: dict[Span | None, tuple[Opaque, ...]] = {}  # by where the dict is made
        self.latched: dict[tuple[ast.If, Cell], int] = {}  # the `writes` that closed each branch
        self.turn_started = 0
        self.loop_needs_exit = False  # the innermost long loop has no count of its own
        self.named: dict[tuple[Span, str], None] = {}  # each guess by name: where, and its claim
        self.at_end: list[Callable[[], None]] = []

    def spend(self, statements: int) -> None:
        self.budget -= statements
        if self.budget < 0:
            raise OutOfBudget

    @property
    def is_thrifty(self) -> bool:
        """The run is long enough that repeating what it has seen is no longer worth the time."""
        return BUDGET - self.budget > _THRIFTY_AFTER

    def tick(self) -> int:
        self.clock += 1
        return self.clock

    @property
    def span(self) -> Span:
        return self.scope.entry or span_of(self.site, self.scope.module.path)

    @property
    def place(self) -> Place:
        return Place(self.span, self.stack)

    def name_of(self, callee: ast.AST) -> str:
        """The dotted name of what is called, as its library spells it."""
        if self.scope.entry:
            return ""  # a model's names say nothing of the project's values
        name = dotted(getattr(callee, "func", callee))
        return self.scope.module.aliases.get(name, name)

    def by_name(self, guess: Guess, name: str) -> bool:
        """Whether the name suggests it. If so, findings that pass through here list the guess."""
        if not guess.pattern.search(name):
            return False
        self.named[self.span, guess.claim.format(name)] = None
        return True

    def record(self, event: Event) -> None:
        self.trace.events.append(event)
        self.activity += type(event) not in (Snapshot, Keep)

    def mistake(self, message: str) -> None:
        self.mistakes.add((self.span, message))

    def node(
        self,
        op: Op,
        parents: tuple[Node, ...],
        weights: tuple[Weights, ...] = (),
        form: Form = "operator",
        saves: bool = False,
    ) -> Node:
        self.clock += 1
        node = Node(self.clock, self.span, self.stack, op, parents, weights, form, saves)
        node.whole = self.scope.entry is None
        if op != "cut":
            # First estimates, for the few questions that the program asks while it runs.
            for parent in parents:
                node.live = node.live or parent.live
                node.sure = node.sure or parent.sure
            for one in weights:
                node.live = True
                node.sure = node.sure or one.certain
            node.sure = node.sure and op != "unknown"
            if node.sure or (weights and weights[0].callable_object):
                self.activity += self.grad_enabled
        self.trace.nodes.append(node)
        return node

    def operation(
        self,
        op: Op,
        operands: Sequence[Opaque],
        form: Form = "operator",
        saves: bool = False,
        weights: tuple[Weights, ...] = (),
    ) -> Node | None:
        """The node of a result, or None where no operand has a past. It `saves` all or none."""
        parents: tuple[Node, ...] = ()
        for operand in operands:
            cell = operand.cell
            if (parent := operand.node) is not None:
                parents += (parent,)
            if cell.leaf is not None and is_trainable(cell.leaf):
                weights += (cell.leaf,)
        if not parents and not weights:
            return None
        if op == "cut" or not self.grad_enabled:
            if weights:
                parents = (self._hidden(op, parents, weights, form),)
            return self.node("cut", parents, form=form if op == "cut" else "no_grad")
        node = self.node(op, parents, weights, form, saves)
        if saves:
            storages = [*(storage_of(o.cell) for o in operands), *(w.storage for w in weights)]
            node.saved = tuple([Saved(storage, node.time) for storage in storages])
        return node

    def _hidden(
        self, op: Op, parents: tuple[Node, ...], weights: tuple[Weights, ...], form: Form
    ) -> Node:
        node = self.node("view" if op == "cut" else op, parents, weights, form)
        node.whole = False
        return node

    @abstractmethod
    def evaluate(self, expression: ast.expr) -> Value: ...

    @abstractmethod
    def block(self, body: list[ast.stmt]) -> Iterator[Value]:
        """Execute statements, yielding what they yield. It returns how the block was left."""

    @abstractmethod
    def call(self, function: Value, args: list[Value], kwargs: Keywords | None = None) -> Value: ...

    @abstractmethod
    def attribute(self, owner: Value, name: str) -> Value: ...

    @abstractmethod
    def set_attribute(self, owner: Value, name: str, value: Value) -> None: ...

    @abstractmethod
    def item(self, owner: Value, index: Value) -> Value: ...

    @abstractmethod
    def binary(self, kind: type, left: Value, right: Value) -> Value: ...

    @abstractmethod
    def iterate(self, value: Value) -> Items: ...

    @abstractmethod
    def truth(self, value: Value, prefer: bool = True) -> bool: ...

    def call_method(
        self, owner: Value, name: str, args: list[Value], kwargs: Keywords | None = None
    ) -> Value:
        return self.call(self.attribute(owner, name), args, kwargs)


def is_trainable(weights: Weights) -> bool:
    part: Weights | None = weights
    while part is not None:
        if not part.trainable:
            return False
        part = part.owner
    return True
