"""What gets a row: something to call, and arguments to call it with."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from codemods.torchspec.table import Signature

Arguments = dict[str, Any]  # by their parameters' names


class Spread(tuple[Any, ...]):
    """Several positional arguments under one name."""


class Ready(NamedTuple):
    call: Callable[[Arguments], Any]
    weights: Sequence[torch.Tensor] = ()


class Parameters(NamedTuple):
    text: str  # as `Signature` reads it
    flags: frozenset[str] = frozenset()  # those that take a bool

    def named(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Arguments:
        signature = Signature(self.text)
        grouped: dict[str, list[Any]] = {}
        for name, value in signature.bind(args, kwargs):
            grouped.setdefault(name, []).append(value)
        return {
            name: Spread(values) if len(values) > 1 or name == signature.rest else values[0]
            for name, values in grouped.items()
            if values[0] is not None and name not in LEFT_OUT
        }

    def call(self, function: Callable[..., Any], arguments: Arguments) -> Any:
        """Passes by position up to the first gap, since overloads differ in their names."""
        signature = Signature(self.text)
        kwargs = {name: value for name, value in arguments.items() if name in signature.names}
        args: list[Any] = []
        for name in (*signature.positional, signature.rest):
            if name not in kwargs:
                break
            value = kwargs.pop(name)
            args += value if isinstance(value, Spread) else [value]
        return function(*args, **kwargs)


@dataclass
class Subject:
    name: str
    parameters: Parameters
    prepare: Callable[[Arguments], Ready]  # does all that precedes the call
    # Groups of calls to try. The first group in which any works is used.
    samples: Sequence[Callable[[], Iterable[Arguments]]]
    # The last resort. Only the first that works is used: later ones may work by accident.
    guesses: Callable[[], Iterable[Arguments]] = list
    constructor: Parameters = field(default=Parameters(""))
    is_attribute: bool = False
    gives_several: bool = False
    is_factory: bool = False


# They say where a result lies, or how it is drawn, and not how it is differentiated.
LEFT_OUT = frozenset("out device layout pin_memory generator requires_grad memory_format".split())


def python_parameters(function: Callable[..., Any], skip: int = 0) -> Parameters:
    words, flags = [], set()
    for parameter in list(inspect.signature(function).parameters.values())[skip:]:
        name = "input" if parameter.name == "self" else parameter.name
        if parameter.kind is parameter.VAR_POSITIONAL:
            words.append(f"*{name}")
        elif parameter.kind is not parameter.VAR_KEYWORD:
            if parameter.kind is parameter.KEYWORD_ONLY and "*" not in "".join(words):
                words.append("*")
            words.append(name)
        takes_bool = "bool" in str(parameter.annotation) and "Tensor" not in str(parameter)
        if takes_bool or isinstance(parameter.default, bool) or name in ("size_average", "reduce"):
            flags.add(name)
    return Parameters(" ".join(words), frozenset(flags))


def floats(*shape: int) -> torch.Tensor:
    """Between 0 and 1, where nearly every function is defined."""
    return 0.1 + 0.8 * torch.rand(shape)
