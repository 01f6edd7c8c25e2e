"""What a run under real torch keeps track of, beside the stage."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any, NoReturn

import torch

from ..messages import Shown, Site
from ..stage import Halt

MOST_WORK = 800_000_000  # elements: a second or two
_MOST_OPERATIONS = 8000  # on trial, or on `meta`, where each takes as long as a large one here
SMALL_BATCH = 2  # a batch norm needs as many


class State:
    def __init__(self) -> None:
        self.is_meta = False
        self.shown: list[tuple[Site, int, list[Shown] | None]] = []
        self.shown_before: dict[str, int] = {}
        self.marks: list[tuple[int, int]] = []
        self.course = 0  # a digest of the turns that numbers have decided
        self.draws: Counter[Site] = Counter()
        self.cancelled: dict[Site, set[int]] = {}  # in which runs of each statement

        self.forwards = 0  # calls of modules, outside any other
        self.depth = 0  # of the calls of modules that are under way
        self.is_stepping = False
        self.steps = 0
        self.work = 0
        self.operations = 0
        self.weights = 0  # elements
        self.is_large = False

        self.fake_calls = 0
        self.batch = SMALL_BATCH
        self.has_second_guess = False
        self.has_guessed = False  # a shape or a size
        self.misfits: list[int] = []  # after how many backwards torch refused an operation
        self.is_trying = False  # a shape is on trial: errors pass, and nothing is recorded

    def add_work(self, elements: int) -> None:
        self.work += elements
        if self.work > MOST_WORK:
            self.outgrow()

    def count_operation(self) -> None:
        self.operations += 1
        if self.operations > _MOST_OPERATIONS:
            raise Halt(f"it reached the limit of {_MOST_OPERATIONS} operations")

    def outgrow(self) -> None:
        if not self.is_meta:
            self.is_large = True
            raise Halt("it is too large for the CPU")

    def turn(self, way: int) -> None:
        self.course = hash((self.course, way))


state = State()


def leave(what: str) -> NoReturn:
    """Real torch cannot show this program, and no stand-in may join a real run."""
    raise Halt(f"{what} is out of sight")


def within(things: Any, kind: Any, depth: int = 4) -> Iterator[Any]:
    """The things of a kind among arguments, also inside lists, tuples, dicts and slices."""
    for thing in things:
        if isinstance(thing, kind):
            yield thing
        elif not depth:
            continue
        elif isinstance(thing, (list, tuple)):
            yield from within(thing, kind, depth - 1)
        elif isinstance(thing, dict):
            yield from within(thing.values(), kind, depth - 1)
        elif isinstance(thing, slice):
            yield from within((thing.start, thing.stop), kind, depth - 1)


def replaced(thing: Any, kind: Any, replace: Any) -> Any:
    """With `replace(one)` for each that `within` finds. What holds none stays the same object."""
    if isinstance(thing, kind):
        return replace(thing)
    if next(within([thing], kind), None) is None:
        return thing
    if isinstance(thing, slice):
        start, stop = replaced((thing.start, thing.stop), kind, replace)
        return slice(start, stop, thing.step)
    if isinstance(thing, dict):
        return {key: replaced(value, kind, replace) for key, value in thing.items()}
    return getattr(thing, "_make", type(thing))([replaced(one, kind, replace) for one in thing])


def unwatched() -> Any:
    """For our own use of torch."""
    return torch._C.DisableTorchFunction()
