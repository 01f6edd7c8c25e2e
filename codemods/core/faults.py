"""What is wrong with a graph, as plain data: the analysis and the probe both end in a `Fault`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from .driver import Driver

DRIVER = "<driver>"  # the `Span.path` of what a `Driver` does


class Span(NamedTuple):
    """A range of `Source.text` as `ast` counts it: lines from 1, UTF-8 columns from 0."""

    path: str
    line: int
    column: int
    end_line: int
    end_column: int

    @property
    def is_in_file(self) -> bool:
        return self.path != DRIVER

    def contains(self, other: Span) -> bool:
        return self.path == other.path and self[1:3] <= other[1:3] and other[3:5] <= self[3:5]


def overlaps(site: Sequence[Any], span: Span) -> bool:
    """`site` may be a span as a run reported it, in a plain list."""
    other = Span(*site)
    return other.path == span.path and other[1:3] < span[3:5] and span[1:3] < other[3:5]


# Among `Fault.behind`: the parameter of `nn.Parameter(...) * 0.1`, which has no name and no owner.
UNREGISTERED = "<unregistered>"


class Level(NamedTuple):
    """One call, or one turn of a loop, that encloses a moment of the run."""

    # `forward` is the call of an nn.Module. A `loop` runs over data or steps, and may be long; a
    # `sweep` runs over layers, parameters or a few listed things.
    kind: Literal["call", "forward", "loop", "sweep"]
    span: Span  # the call expression; the whole loop statement or comprehension
    run: int  # tells one execution of the call or loop from another
    turn: int = 0

    @property
    def is_loop(self) -> bool:
        return self.kind in ("loop", "sweep")


Stack = tuple[Level, ...]


def shared_depth(first: Stack, second: Stack) -> int:
    """How many levels two moments have in common."""
    depth = 0
    for one, other in zip(first, second, strict=False):
        if one is not other and one != other:
            break
        depth += 1
    return depth


class Place(NamedTuple):
    """An expression at one moment of the run. The stack lists the outermost level first."""

    span: Span
    stack: Stack = ()

    @property
    def spans(self) -> tuple[Span, ...]:
        """The calls that lead to it, outermost first, and then itself."""
        return (*(level.span for level in self.stack if not level.is_loop), self.span)

    @property
    def site(self) -> tuple[Span, ...]:
        """What it has in common with itself in other iterations of the loops around it."""
        return (self.span, *(level.span for level in self.stack))

    def at(self, depth: int) -> Span:
        """What was executing inside the first `depth` levels."""
        return self.stack[depth].span if depth < len(self.stack) else self.span


class Cut(NamedTuple):
    """An expression whose value can leave its graph without any learner losing a gradient."""

    span: Span
    depth: int = 0  # calls between the function that holds the fault and this expression
    as_float: bool = False  # a scalar, and every later use takes a float
    may_be_number: bool = False  # at times it is no tensor, so that only `float()` takes it
    as_leaf: bool = False  # later differentiated against, so it must require grad again


class Severance(NamedTuple):
    """An expression that keeps a gradient from a learner."""

    span: Span
    how: str  # the operation: "detach", "item", "tensor", "Variable", "grad", "no_grad", ...
    shared: bool = False  # another backward relies on this cut


class Holder(NamedTuple):
    """Source text that names tensors with a graph, such as `hidden` or `model.memory`."""

    expression: str
    # "tensor"; "optional" (a tensor or None); "unknown" (a tensor or a tuple of them); "nested" (to
    # any depth); or "tuple:", "record:" (a named tuple) or "list:" and the shape of the items, as
    # in "list:tuple:tensor".
    shape: str = "tensor"
    as_leaf: bool = False


class Staging(NamedTuple):
    """How to bring a fault about. A rehearsal inherits these choices from the analysis."""

    entry: str  # the file to execute
    driver: Driver | None = None  # what to call afterwards; without one, it runs as a script
    # Tests of `if`, `while` and conditional expressions that the code leaves open (unknown
    # values, command-line flags, thresholds that a short run never meets), as they were taken.
    decisions: tuple[tuple[Span, bool], ...] = ()
    # Calls of unknown things that were taken to hold weights.
    module_calls: tuple[Span, ...] = ()
    # For a `step()` whose parameters are unknown: its span, and those calls of unknown things
    # whose weights it was taken to train. A call that is handed a module stands for that module.
    owners: tuple[tuple[Span, tuple[Span, ...]], ...] = ()
    # The same fault as it shows with no bold guess by name, where it then shows otherwise.
    without_names: Fault | None = None


Kind = Literal[
    "freed",  # a backward reaches a graph that an earlier one freed
    "outdated",  # a backward reaches a graph whose saved weights have been stepped
    "stale",  # a loss uses a value made from weights since stepped, and nothing raises
    "growth",  # graphs pile up as a loop runs
    "severed",  # a loss, or a term of it, cannot reach what it was meant to train
]

Route = Literal[
    "reused",  # built once, then used by every turn of `loop`
    "carried",  # built by one turn of `loop`, then used by a later one
    "summed",  # added into a running total
    "stored",  # put into a container
    "shared",  # met by two backwards, or by a step and a backward, within one turn
    "cut",
]


class Fault(NamedTuple):
    kind: Kind
    route: Route
    built: Place  # where the graph was built; for `severed`, where it was cut
    used: Place  # the expression through which it comes back, or that keeps it
    spent: Place | None = None  # the backward that freed it, or the step that outdated it
    backward: Place | None = None  # the backward that goes wrong; None where graphs only pile up
    loop: Span | None = None
    depth: int = 0  # levels that `built`, `spent` and `used` have in common
    learners: tuple[str, ...] = ()  # who is meant to learn from `backward`
    behind: tuple[str, ...] = ()  # the learners that need the faulty value's graph
    constant: str = ""  # why the value is a constant although a learner is behind it
    stepped_between: bool = False  # a step lies between the two backwards
    cuts: tuple[tuple[Cut, ...], ...] = ()  # sets of cuts, each enough by itself, best first
    holders: tuple[Holder, ...] = ()  # what holds the graph, as named where `loop` or `used` is
    never_sent: bool = False  # no backward reaches any part of the graphs that pile up
    spans_turns: bool = False  # some turns of `loop` run no backward, and add to a later one's
    lists_terms: bool = False  # a list keeps earlier steps' losses or log-probabilities
    resets: tuple[Place, ...] = ()  # where the project clears or detaches the same state
    rebuild: tuple[Place, ...] = ()  # the spent operations that a learner needs, oldest first
    reentries: tuple[Place, ...] = ()  # the later operations that take their results
    spent_inputs: tuple[Span, ...] = ()  # spent values that `rebuild` reads and no learner needs
    # Those of `rebuild` that only bystanders of `spent` lie behind, and the reads of their results:
    # detaching these for `spent` keeps that part of the graph whole.
    spared: tuple[Place, ...] = ()
    leaks: tuple[Span, ...] = ()
    creations: tuple[
        Place, ...
    ] = ()  # where the learners behind it were made, which must not recur
    rivals: bool = False  # the two backwards may be meant for different optimizers
    severances: tuple[Severance, ...] = ()
    raises: bool = False  # the loss of a `severed` fault has no graph at all
    switch: Span | None = None  # the `no_grad` under which `built` ran, where that is the cut
    revivals: tuple[Span, ...] = ()  # the `requires_grad` that hide those cuts
    retains: tuple[Span, ...] = ()  # backwards that keep this graph by `retain_graph=True`
    step: Place | None = None  # the step that follows `spent` or `backward`, or one in `loop`
    assumptions: tuple[str, ...] = ()
    staging: Staging | None = None  # None where a run of the real program showed the fault

    @property
    def anchor(self) -> Span:
        """The backward that goes wrong, or the expression at which graphs pile up."""
        return self.backward.span if self.backward else self.used.span

    @property
    def identities(self) -> tuple[object, ...]:
        """Two faults that have one of these in common are one fault, seen on different paths."""
        if self.backward:
            return self.used.span, self.backward.spans
        is_state = self.route == "carried" and bool(self.holders)
        return (("growth", self.used.span), *([("state", self.loop)] if is_state else []))
