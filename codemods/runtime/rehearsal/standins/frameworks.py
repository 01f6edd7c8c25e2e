"""Base classes that are out of sight, and data loaders."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

from ..stage import stage
from .modules import Module
from .values import Kind, Value, keeping, operands, unknown


class UnseenBase(Module):
    """A base class whose code is out of sight. It may be a module."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        for name, value in kwargs.items():
            vars(self).setdefault(name, value)
        # A distribution, say, whose attributes and methods lead back to what it was made of.
        given = operands([*args, *kwargs.values()])
        vars(self)["_made_of"] = [value for value in given if value.is_tracked]

    def __init_subclass__(cls, **_: Any) -> None:
        pass


class TensorDataset:
    def __init__(self, *tensors: Any) -> None:
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Any, ...]:
        return tuple(tensor[index] for tensor in self.tensors)

    def __len__(self) -> int:
        return stage.turns


class DataLoader:
    """Reads the project's own dataset, since a graph may come in with the data."""

    def __init__(self, dataset: Any = None, *_: Any, collate_fn: Any = None, **__: Any) -> None:
        self.dataset = dataset
        self.collate_fn = collate_fn

    def __len__(self) -> int:
        return stage.turns

    def __iter__(self) -> Iterator[Any]:
        samples = list(itertools.islice(self._samples(), stage.turns)) or [unknown("batch")]
        for index in range(stage.turns):
            sample = samples[index % len(samples)]
            is_own = callable(self.collate_fn) and not isinstance(self.collate_fn, Value)
            yield self.collate_fn([sample, sample]) if is_own else _collate(sample)

    def _samples(self) -> Iterator[Any]:
        if hasattr(self.dataset, "__iter__"):
            yield from self.dataset
        elif hasattr(self.dataset, "__getitem__"):
            yield from (self.dataset[index] for index in range(stage.turns))


def _collate(sample: Any) -> Any:
    if isinstance(sample, dict):
        return {key: _collate(value) for key, value in sample.items()}
    if isinstance(sample, (list, tuple)):
        return [_collate(part) for part in sample]
    is_tensor = isinstance(sample, Value) and sample.kind is Kind.TENSOR
    return keeping(operands([sample]), Kind.TENSOR if is_tensor else Kind.UNKNOWN)
