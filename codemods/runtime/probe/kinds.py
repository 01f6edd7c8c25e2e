"""Sorts values by their type alone, and looks inside them without running any of their code."""

from __future__ import annotations

import itertools
import sys
import types
from collections import deque
from collections.abc import Iterator, MappingView
from typing import Any

OTHER, TENSOR, FLOAT, SEQUENCE, MAPPING, NETWORK, OBJECT = range(7)

_OPAQUE = (type, types.ModuleType, types.FunctionType, str, bytes, int, BaseException)
_SEQUENCES = (list, tuple, deque)
MOST_ITEMS = 256


class _Kinds(dict[type, int]):
    def __missing__(self, cls: type) -> int:
        # Not `isinstance`, which asks a proxy for its `__class__` and so may wake it.
        torch = sys.modules.get("torch")
        network = getattr(sys.modules.get("torch.nn.modules.module"), "Module", ())
        if issubclass(cls, getattr(torch, "Tensor", ())):
            kind = TENSOR
        elif issubclass(cls, float):
            kind = FLOAT
        elif issubclass(cls, _SEQUENCES):
            kind = SEQUENCE
        elif issubclass(cls, dict):
            kind = MAPPING
        elif issubclass(cls, network):
            kind = NETWORK
        else:
            kind = OBJECT if cls.__dictoffset__ and not issubclass(cls, _OPAQUE) else OTHER
        self[cls] = kind
        return kind


KINDS = _Kinds()


def attributes(value: Any) -> dict[str, Any]:
    try:
        found = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return found if type(found) is dict else {}


def _base(container: Any) -> Any:
    return next(base for base in (*_SEQUENCES, dict) if issubclass(type(container), base))


def size(container: Any) -> int:
    return int(_base(container).__len__(container))


def newest(container: Any, count: int = MOST_ITEMS) -> list[Any]:
    """The last items of a sequence or values of a mapping, oldest first."""
    cls = type(container)
    if cls is tuple or cls is list:
        return list(container[-count:])
    base = _base(container)
    if base is tuple:
        return list(tuple.__getitem__(container, slice(-count, None)))
    backwards: Iterator[Any] = (
        reversed(dict.values(container)) if base is dict else base.__reversed__(container)
    )
    return list(itertools.islice(backwards, count))[::-1]


def has_graph(thing: Any) -> bool:
    if type(thing) is tuple:
        return any(map(has_graph, thing[:MOST_ITEMS]))
    return KINDS[type(thing)] == TENSOR and bool(thing.requires_grad)


def is_keyed(iterable: Any) -> bool:
    return KINDS[type(iterable)] == MAPPING or issubclass(type(iterable), MappingView)


def is_model_part(item: Any) -> bool:
    """Whether a loop over such items runs over layers or parameters, and not over data."""
    cls = type(item)
    if cls is tuple:
        return any(map(is_model_part, item[:2]))
    names = {base.__name__ for base in cls.__mro__ if base.__module__.startswith("torch.")}
    return not names.isdisjoint(("Module", "Parameter", "Optimizer"))
