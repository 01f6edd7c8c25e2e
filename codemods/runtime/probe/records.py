"""What gradmend and the probe tell each other, through files in one folder. It imports no torch."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, TypedDict

FOLDER_VARIABLE = "GRADMEND_PROBE"
ORDERS = "orders.json"
STOP = "stop"  # once it exists, every process saves what it has
PRESENCE = ".process"  # after a process id: locked while it lives, and holds its count of steps
RECORDING = ".recording"


class Orders(TypedDict):
    roots: list[str]  # the folders of the project's own code
    overlay: dict[str, str]  # the texts that stand for files, by path
    steps: int
    parent: int  # the process that gave the orders


Form = Literal[
    "name", "attribute", "item", "call", "operator", "display", "statement", "loop", "function"
]

# The flags of a `Row`.
WHOLE = 1  # the expression at its site evaluates to this very value
INNER = 2  # an autograd node that was made on the way to another at the same site
SCALAR = 4
SAVES = 8  # it saved tensors, which a backward frees
PINS = 16  # among them are its operands
LAYER = 32  # an nn.Module was called


class Row(NamedTuple):
    """A value with a past. Rows are numbered in the order in which they were made."""

    # `graph` is an autograd node; `pass` the same tensor as the value of another expression;
    # `same` an operation that gave its operand back; `ghost` one on values with no graph.
    kind: Literal["graph", "pass", "same", "cut", "ghost"]
    site: int
    level: Any  # the innermost call or turn: a `Level` in the probe, its number once saved
    detail: str  # the type of an autograd node; the manner of a cut
    parents: tuple[int, ...]
    leaves: tuple[int, ...]
    flags: int
    aside: tuple[int, ...] = ()  # what else it was given: cut values, or a parent by another way


class Event(NamedTuple):
    kind: Literal["backward", "step", "zero", "keep", "snapshot", "reset", "turn"]
    rows: int  # how many rows came before it
    site: int
    level: Any
    facts: dict[str, Any]


class SiteSeen(NamedTuple):
    span: tuple[str, int, int, int, int]
    form: Form
    name: str  # of the variable, attribute, callee or operator
    accumulates: bool


class LevelSeen(NamedTuple):
    outer: int | None
    # A `driver` is a call of a library that calls the project back, perhaps in a loop. `parts` is
    # a loop over a dict or over results, which is a sweep unless it turns out to be long.
    kind: Literal["call", "forward", "loop", "sweep", "driver", "parts"]
    site: int
    run: int
    turn: int


class LeafSeen(NamedTuple):
    name: str
    is_listed: bool  # `name` is that of the network whose `parameters()` gave it
    grad_read: bool
    revived_at: int | None  # the site that made a leaf of a value with a past
    was_in_eval: bool
    made: tuple[int, int | None] | None  # the site and level of the call that created it


Ending = Literal[
    "exit",  # the process ended by itself
    "steps",
    "size",  # the recording was full
    "told",  # the time was up, or another process had stopped
]


class Recording(TypedDict):
    process: str  # tells the processes of one command apart, alike in every run
    ending: Ending
    torch: str
    sites: list[tuple[int, SiteSeen]]
    levels: list[LevelSeen]
    leaves: list[LeafSeen]
    rows: list[Row]
    events: list[Event]
    deaths: list[tuple[int, int]]  # a row, and the events before torch released its node
    probed: list[int]  # the rows at which the program wants the gradient
    optimizers: int  # how many were made
    ran: list[tuple[str, int, int, int, int]]  # the statements
    mishaps: list[str]  # what the probe failed to follow
