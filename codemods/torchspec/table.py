"""Reads `table.tsv`, the facts that `make torchspec` finds by running torch."""

from __future__ import annotations

import enum
import json
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

FORMAT = 1
PATH = os.path.join(os.path.dirname(__file__), "table.tsv")

# Among what a call saves, beside its parameters' names and its results' positions.
OWN = "<own>"  # a tensor that the program cannot reach
PARTNERS = "<partners>"  # the other tensors in the same list
# As a parameter of a layer.
WEIGHTS = "<weights>"
# These give the very same tensor unless its type or device changes, which is rarely known.
CONVERSIONS = frozenset("to cuda cpu float double half bfloat16 type type_as pin_memory".split())


class Given(enum.Enum):
    """Stands for an argument that is no constant."""

    TENSOR = "<tensor>"
    OTHER = "<other>"  # a number, a size, a dtype
    UNKNOWN = "<unknown>"


class Facts(NamedTuple):
    """What one call does."""

    # For each parameter that gets a gradient, what is saved if that one requires grad.
    saves: Mapping[str, Sequence[str | int]] = {}
    # "graph" (a differentiable tensor), "float", "integer" (tensors without one), "number", "none",
    # "other", or a list of these for a tuple.
    result: Any = "graph"
    fields: Sequence[str] = ()  # of a named tuple
    several: bool = False  # it gives any number of results of that kind
    views: str = ""  # the parameter whose storage the result shares
    same: bool = False  # the result is that very tensor
    writes: Sequence[str] = ()  # the parameters whose versions it raises
    draws: bool = False  # it uses random numbers
    creates: bool = False  # the result takes no more than a shape from the arguments
    scalar: bool = False  # the result has no dimensions
    elementwise: bool = False  # it has none if the operands have none
    ignores: Sequence[str] = ()  # the parameters that may require grad, and get none
    refuses: Sequence[str] = ()  # those for which it or its backward then raises
    weights: bool = False  # the layer has parameters
    nodes: tuple[str, ...] = ()  # the types of its autograd nodes, the result's last


class Signature:
    """Written as "input dim|other * keepdim": overloads share a position, under its first name."""

    def __init__(self, text: str) -> None:
        self.positional: list[str] = []
        self.rest = ""
        self.names: dict[str, str] = {}
        is_positional = True
        for word in text.split():
            first, *others = word.lstrip("*").split("|")
            self.names.update((name, first) for name in (first, *others) if name)
            if word.startswith("*"):
                self.rest, is_positional = first, False
            elif is_positional:
                self.positional.append(first)

    def bind(self, args: Sequence[T], kwargs: Mapping[str, T]) -> list[tuple[str, T]]:
        """Each argument with its parameter's name. Further positional ones share a name."""
        bound = list(zip(self.positional, args))  # noqa: B905 (the runtime may be Python 3.9)
        if len(args) > len(bound):
            name = self.rest or (self.positional[-1] if self.positional else "")
            bound += [(name, value) for value in args[len(bound) :]]
        if kwargs:
            bound += [(self.names.get(name, name), value) for name, value in kwargs.items()]
        return bound


class Operation:
    """A function, a method, an attribute or a layer."""

    def __init__(self, row: dict[str, Any]) -> None:
        self.signature = Signature(row.get("signature", ""))
        self.constructor = Signature(row.get("constructor", ""))
        self.is_attribute: bool = row.get("attribute", False)
        self.takes_lists: Sequence[str] = row.get("lists", ())
        self.takes_numbers: Sequence[str] = row.get("numbers", ())  # in place of a tensor
        self.options: Sequence[str] = row.get("options", ())  # the parameters that change the facts
        self.cases: dict[tuple[str, ...], Facts] = {}
        for written, *keys in row["cases"]:
            facts = Facts(**{**written, "nodes": tuple(written.get("nodes", ()))})
            self.cases.update(dict.fromkeys(map(tuple, keys or [()]), facts))
        self.usual = next(iter(self.cases.values()))
        self._nearest: dict[tuple[str, ...], Facts] = {}

    def facts(self, bound: Sequence[tuple[str, T]], describe: Callable[[T], object]) -> Facts:
        """Of the call with these arguments. `describe` gives a constant, or a `Given`."""
        if not self.options:
            return self.usual
        given = dict(bound)
        key = tuple([token(describe(given[n])) if n in given else "" for n in self.options])
        return self.cases.get(key) or self._nearest.get(key) or self._approximate(key)

    def _approximate(self, key: tuple[str, ...]) -> Facts:
        """The nearest call that was run. What proves a scalar must have been run as it is."""
        nearest = max(self.cases, key=lambda case: sum(map(_likeness, key, case)))
        facts = self._nearest[key] = self.cases[nearest]._replace(scalar=False)
        return facts


# What has no row keeps the graph and saves its operands, as nearly all do.
UNLISTED = Operation({"signature": "input", "cases": [[{"nodes": ["Unlisted"]}]]})


def token(value: object) -> str:
    """What tells an option's values apart. None is as good as leaving it out."""
    if value is None:
        return ""
    if isinstance(value, Given):
        return value.value
    if isinstance(value, (bool, str)):
        return str(value)
    return "0" if isinstance(value, (int, float)) and value == 0 else Given.OTHER.value


def _likeness(wanted: str, found: str) -> int:
    if wanted == found:
        return 8
    if not found:
        return 1
    if wanted == Given.UNKNOWN.value and found == Given.TENSOR.value:
        return 2
    return 3 if wanted and found == Given.OTHER.value else 0


@cache
def _rows() -> dict[str, str]:
    """Each row as text, to be parsed once something asks for it."""
    with open(PATH, encoding="ascii") as file:
        return dict(line.split("\t") for line in file if not line.startswith("#"))


def names() -> list[str]:
    return list(_rows())


@cache
def operation(name: str) -> Operation | None:
    """By its public path, as `torch.mul`, `torch.Tensor.__mul__` or `torch.nn.Linear`."""
    row = _rows().get(name)
    return None if row is None else Operation(json.loads(row))


@cache
def method(name: str) -> Operation | None:
    return operation(f"torch.Tensor.{name}")


@cache
def layer(name: str) -> Operation | None:
    return operation(f"torch.nn.{name}")


def layer_facts(
    name: str, bound: Sequence[tuple[str, T]], describe: Callable[[T], object]
) -> Facts:
    """`bound` has the layer's settings, `training` among them, and the arguments of the call."""
    row = layer(name)
    if row is None:  # a base class, such as `_ConvNd`
        return Facts(weights=not name.endswith(("Module", "Loss")), nodes=(name,))
    return row.facts(bound, describe)


@cache
def by_last_name(name: str) -> Operation | None:
    """The function or method, where it is not known whose it is."""
    owners = ("torch", "torch.Tensor", "torch.nn.functional", "torch.linalg", "torch.special")
    return next(filter(None, (operation(f"{owner}.{name}") for owner in owners)), None)


def draws(name: str) -> bool:
    """Whether some call of a function or method with this last name uses random numbers."""
    found = by_last_name(name) or operation(f"torch.distributions.Normal.{name}")
    return found is not None and any(facts.draws for facts in found.cases.values())
