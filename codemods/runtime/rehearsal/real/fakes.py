"""What a file, a data set or another library gives: anything, until it meets real torch."""

from __future__ import annotations

import operator
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch

from ..stage import Placeholder, stage
from .state import replaced, state, within

SIZE = 4  # of a dimension, or any other number, that nothing settles
ITEMS = 6  # in whatever is iterated over
MARK = "\N{REPLACEMENT CHARACTER}"  # how it prints


class Fake(Placeholder):
    """Its name and its seed say how it was come by, so that both runs give it the same numbers."""

    __array_ufunc__ = None  # an array leaves the arithmetic to it

    tensor: torch.Tensor | None = None  # what it has turned out to be
    owner: Fake | None = None  # what it is an attribute of
    number: float = SIZE  # its value, should it be a number
    is_number = False  # surely
    is_batch = False
    rows = 0  # its first size, where the program has settled that
    margin = 0  # what padding has added to its sides
    is_shape = False
    is_extent = False  # a size of something whose shape is still open
    # It would have a graph, or hold weights. Real torch cannot take it in.
    is_tracked = False
    calls = 0

    def __init__(self, name: str, seed: int = 0) -> None:
        self.name = name[-120:]
        self.seed = zlib.crc32(name.encode("utf-8", "replace"), seed)
        self.members: dict[Any, Any] = {}  # attributes by name, items by `(key,)`

    def derived(self, suffix: str, others: Iterable[Any] = (), serial: int = 0) -> Fake:
        fakes = [self, *within(others, Fake)]
        fake = Fake(self.name + suffix, (sum(one.seed for one in fakes) + serial) & 0xFFFFFFFF)
        fake.is_batch = any(one.is_batch for one in fakes)
        fake.rows = max(one.rows for one in fakes)
        fake.margin = self.margin
        fake.is_extent = any(one.is_extent for one in fakes)
        fake.is_tracked = any(one.is_tracked for one in fakes)
        return fake

    def member(self, key: Any) -> Any:
        if key not in self.members:
            is_name = isinstance(key, str)
            part = self.members[key] = self.derived(f".{key}" if is_name else f"[{key[0]}]")
            part.owner = self if is_name else None
        return self.members[key]

    @property
    def length(self) -> int:
        """As a batch."""
        return self.rows or state.batch

    def shape(self) -> Fake:
        shape = self.derived(".shape")
        shape.is_shape, shape.is_extent, shape.is_tracked = True, self.is_batch, False
        return shape

    def as_number(self, number: float) -> Fake:
        fake = self.derived("")
        fake.number, fake.is_number, fake.is_tracked = number, True, False
        return fake

    def __getitem__(self, key: Any) -> Any:
        if self.tensor is not None:
            return self.tensor[key]
        if self.is_shape and isinstance(key, slice):
            return self
        if self.is_shape:
            return self.length if self.is_batch and key == 0 else self.as_number(SIZE)
        if isinstance(key, (str, int)):
            return self.member((key,))
        part = self.derived("[]", [key])
        part.is_batch = True
        return part

    def __setitem__(self, key: Any, value: Any) -> None:
        if self.tensor is not None:
            self.tensor[key] = value
        elif isinstance(key, str):
            self.members[(key,)] = value
        else:
            self.is_tracked = self.is_tracked or carries_graph([value])

    def __delitem__(self, key: Any) -> None:
        pass

    def __iter__(self) -> Iterator[Any]:
        if self.tensor is not None:
            return iter(self.tensor.unbind())
        return map(self._element, range(ITEMS))

    def _element(self, index: int) -> Fake:
        element = self.derived("[]", serial=index)
        element.is_batch, element.rows = True, 0
        return element

    def keys(self) -> list[str]:
        """Lets Python take it for a mapping, as in `dict(settings)`."""
        return []

    def __len__(self) -> int:
        return ITEMS if self.tensor is None else len(self.tensor)

    def __bool__(self) -> bool:
        stage.truths_asked += 1
        return stage.plan["otherwise"]

    def __contains__(self, key: Any) -> bool:
        return (isinstance(key, str) and (key,) in self.members) or bool(self)

    def __hash__(self) -> int:
        return self.seed

    def __index__(self) -> int:
        return int(self.number) if 1 <= self.number < 1 << 20 else SIZE

    def __float__(self) -> float:
        return float(self.number) if self.is_number else 0.5

    def __format__(self, specification: str) -> str:
        return MARK

    def __repr__(self) -> str:
        return MARK

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return stage.call(stage.call_site, self, *args, **kwargs)

    def __deepcopy__(self, memo: Any) -> Fake:
        return self

    @classmethod
    def __torch_function__(cls, *_: Any, **__: Any) -> Any:
        """Having one makes torch accept it for a tensor, and so hand it to our mode."""
        return NotImplemented


def carries_graph(things: Iterable[Any]) -> bool:
    found = within(things, (torch.Tensor, Fake, torch.nn.Module))
    return any(getattr(one, "requires_grad", getattr(one, "is_tracked", True)) for one in found)


def settled(thing: Any) -> Any:
    """With its tensor for each fake that has one."""
    return replaced(thing, Fake, lambda fake: fake if fake.tensor is None else fake.tensor)


def joined(operation: str, args: Any, fakes: list[Fake]) -> Fake:
    """The result of an operation on fakes alone. A list of samples makes a batch."""
    result = fakes[0].derived(f" {operation}", fakes[1:])
    is_list = bool(args) and isinstance(args[0], (list, tuple))
    if is_list and len(args) == 1 and operation.lower().endswith(("tensor", "array", "stack")):
        result.is_batch, result.rows = True, len(args[0])
    elif operation == "unsqueeze" and args[1:] == (0,):
        result.is_batch, result.rows = True, 1
    return result


def lost(name: str) -> Fake:
    """For the result of a statement that failed, which may have had a graph."""
    fake = Fake(name)
    fake.is_tracked = True
    return fake


def _operate(operation: Callable[..., Any], fake: Fake, operands: tuple[Any, ...]) -> Any:
    given = settled(operands)
    if fake.tensor is not None:
        return operation(*given)
    if any(isinstance(one, torch.Tensor) for one in given):
        return stage.call(stage.call_site, operation, *given)
    listed = next((one for one in operands if isinstance(one, (list, tuple))), None)
    if listed is not None and operation is operator.mul:
        return listed * operator.index(fake)
    if (
        isinstance(listed, tuple)
        and operation is operator.add
        and fake.is_shape
        and not fake.is_extent
    ):
        return operation(*((SIZE,) if one is fake else one for one in operands))
    result = fake.derived(f" {operation.__name__}", operands)
    if operation in _ARITHMETIC and all(isinstance(one, (int, float, Fake)) for one in operands):
        try:
            result.number = float(operation(*(getattr(one, "number", one) for one in operands)))
        except (ArithmeticError, TypeError):
            return result
        result.is_number = all(getattr(one, "is_number", True) for one in operands)
        if result.is_number and any(isinstance(one, float) for one in operands):
            return result.number  # as a tensor in the float's place would give a tensor
    return result


def _define(name: str, operation: Callable[..., Any]) -> None:
    setattr(Fake, f"__{name}__", lambda fake, *rest: _operate(operation, fake, (fake, *rest)))
    setattr(Fake, f"__r{name}__", lambda fake, other: _operate(operation, fake, (other, fake)))


_ARITHMETIC = [getattr(operator, name) for name in "add sub mul truediv floordiv mod pow".split()]
for _name in """add sub mul truediv floordiv mod pow matmul and or xor lshift rshift
        neg pos abs invert lt le gt ge eq ne""".split():
    _define(_name, getattr(operator, f"__{_name}__"))
