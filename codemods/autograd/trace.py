"""The record of one run, abstract or real: who made which value from what, and when."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from ..core.faults import Holder, Place, Span, Stack

Op = Literal[
    "pass",  # no operation: the same tensor, as the value of another expression
    "view",  # shares its operand's storage
    "copy",  # clone, cat, stack, to, a write into a buffer
    "add",
    "subtract",
    "multiply",  # also divide and negate
    "reduce",  # sum, mean
    "log",  # log, log_softmax, log_prob
    "reshape",  # keeps a log-probability one: exp, clamp, gather, indexing by a tensor
    "compare",  # a loss function or distance between its operands
    "compute",
    "module",  # a layer or network whose code is out of sight
    "unknown",  # a call of something unknown, which may or may not keep the graph
    "cut",  # its value comes from its parents, its gradient does not go back to them
]


@dataclass(eq=False, slots=True)
class Weights:
    """A leaf that may require grad, or all the parameters of a module whose code is unseen."""

    name: str
    certain: bool = True  # False for an unknown thing that nothing has shown to be a module
    owner: Weights | None = None  # the unknown object of which this one is an attribute
    trainable: bool = True  # `requires_grad` now; a node lists only weights that had it
    thawed: bool = False  # `requires_grad` was switched back on in the course of training
    in_eval: bool = False
    was_in_eval: bool = False
    grad_read: bool = False  # the program reads its `.grad`, or differentiates against it
    revives: Span | None = None  # the `requires_grad` that made a leaf of a value with a past
    is_loss: bool = False  # an unknown callable whose result is a term of a loss
    is_parameter: bool = False  # an `nn.Parameter` of the project's own
    named_as_loss: bool = False
    made: Place | None = None
    transparent: bool = False  # an unknown part of a module, which keeps its input's graph
    unseen: bool = False  # it stands for whatever an unknown thing holds
    listed: bool = False  # `name` is that of the module whose `parameters()` gave it
    callable_object: bool = False  # an unknown callable that the program holds, not imports

    def within(self, other: Weights) -> bool:
        part: Weights | None = self
        while part is not None and part is not other:
            part = part.owner
        return part is other


@dataclass(eq=False, slots=True)
class Node:
    """A value that comes from weights. Nodes behind a `cut` are kept, to show what it hides."""

    time: int
    span: Span
    stack: Stack
    op: Op
    parents: tuple[Node, ...] = ()
    weights: tuple[Weights, ...] = ()  # the leaves that it uses directly
    saves: bool = False  # a second backward through it raises
    pins: bool = False  # it saves `weights` too, so a backward after their step raises
    # The function or method; "" for Python's operators and builtins, which take a float as well.
    # For a `pass`, "call" where it is what a function returned.
    name: str = ""
    whole: bool = True  # the expression at `span` evaluates to this very value
    accumulates: bool = False  # `total += term`, or `total = total + term`
    # Facts about the value. A `pass` node leaves them to the node that made it.
    tensor: bool = True  # False where it might be a tuple, a dict or a number
    scalar: bool = False
    probed: bool = False  # the program reads its `.grad`, or differentiates against it
    otherwise: Literal["", "None", "number"] = ""  # what its expression gives at other times
    trailing: bool = False  # a second or later result of an unseen network: state, or indices
    walked: bool = False  # a recursive function asks for its type, so it may be nested
    escapes: bool = False  # returned to a caller that is out of sight
    # Set by `graph.liveness`.
    live: bool = False  # it may have a graph
    sure: bool = False  # it has one

    @property
    def place(self) -> Place:
        return Place(self.span, self.stack)

    @property
    def origin(self) -> Node:
        node = self
        while node.op == "pass":
            node = node.parents[0]
        return node


@dataclass(eq=False, slots=True)
class Optimizer:
    name: str
    weights: list[Weights] = field(default_factory=list)
    complete: bool = True  # False where it may own more than `weights`
    guessed: bool = False  # `weights` were worked out from how it is used

    _own: set[Weights] = field(default_factory=set)
    _around: set[Weights] = field(default_factory=set)  # the unknown things that own some of them
    _indexed: int = 0

    def covers(self, weights: Weights) -> bool:
        if self._indexed != len(self.weights):
            self._index()
        part: Weights | None = weights
        while part is not None and part not in self._own:
            part = part.owner
        return part is not None

    def touches(self, weights: Weights) -> bool:
        """It owns these weights, or a part of them."""
        return self.covers(weights) or weights in self._around

    def _index(self) -> None:
        self._own, self._indexed = set(self.weights), len(self.weights)
        for weights in self.weights:
            while weights.owner is not None:
                weights = weights.owner
                self._around.add(weights)


@dataclass(eq=False, slots=True)
class Backward:
    time: int
    place: Place
    roots: tuple[Node, ...]
    retain: bool = False
    fills_grad: bool = True  # False for `autograd.grad`
    inputs: tuple[Node | Weights, ...] | None = None  # `inputs=`, where they are known
    guesses: frozenset[int] = frozenset()  # the open conditions under which it ran
    scalar: bool = True  # False where it was given a gradient to start from


@dataclass(eq=False, slots=True)
class Step:
    """An optimizer's step, or a hand-written update of weights."""

    time: int
    place: Place
    optimizer: Optimizer
    by_hand: bool = False
    checked: bool = True  # False where torch cannot notice: through `.data`, or a fused step
    guesses: frozenset[int] = frozenset()


@dataclass(eq=False, slots=True)
class Zero:
    """`zero_grad()` of an optimizer, or of a module (then a nameless owner of its weights)."""

    time: int
    optimizer: Optimizer


@dataclass(eq=False, slots=True)
class Keep:
    """Values were added to a container, beside what it held."""

    time: int
    place: Place
    container: int  # a new number once it has been emptied
    # Each node, with the holder that names it where the stored expression is itself a container.
    held: tuple[tuple[Node, Holder | None], ...]


@dataclass(eq=False, slots=True)
class Held:
    holder: Holder
    nodes: tuple[Node, ...]
    slot: tuple[int, str] | None = None  # the object and attribute, where it is one


@dataclass(eq=False, slots=True)
class Snapshot:
    """What the function around a loop could name, at the end of a turn: the last of `stack`."""

    time: int
    stack: Stack
    held: tuple[Held, ...]


@dataclass(eq=False, slots=True)
class Reset:
    """An attribute that held a computed tensor was given a constant, or its own detached value."""

    time: int
    place: Place
    slot: tuple[int, str]
    detaches: bool


Event = Backward | Step | Zero | Keep | Snapshot | Reset


@dataclass(slots=True)
class Trace:
    """Nodes and events each in order of `time`, which they share. Parents precede their nodes."""

    nodes: list[Node] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    # The run began at a function that nothing in sight calls, so its caller may have switched
    # autograd off, or may send the result backward.
    caller_unseen: bool = False
