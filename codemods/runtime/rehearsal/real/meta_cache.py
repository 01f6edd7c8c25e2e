"""Torch works most shapes out in Python on `meta`. A training loop asks for the same ones again."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .state import unwatched


def _described(thing: Any) -> Any:
    if isinstance(thing, torch.Tensor):
        return thing.shape, thing.stride(), thing.dtype, thing.device
    if isinstance(thing, (list, tuple)):
        return tuple(map(_described, thing))
    return type(thing), thing


def _is_meta(thing: Any) -> bool:
    return isinstance(thing, torch.Tensor) and thing.is_meta and thing.layout == torch.strided


@functools.cache
def _new_tensors(function: Any) -> int:
    """How many it returns, unless it returns a view or anything else."""
    returns = function._schema.returns
    return len(returns) * all(not one.alias_info and str(one.type) == "Tensor" for one in returns)


class ShapeCache(TorchDispatchMode):
    """It lies below autograd, which sees every operation as before."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._results: dict[Any, list[Any]] = {}

    def __torch_dispatch__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        with unwatched():
            return self._answer(function, args, kwargs or {})

    def _answer(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        count = _new_tensors(function)
        if not (count and args and _is_meta(args[0])):
            return function(*args, **kwargs)
        key = function, _described(args), _described(list(kwargs.items()))
        if key not in self._results:
            result = function(*args, **kwargs)
            parts = result if count > 1 else [result]
            if all(one is None or _is_meta(one) for one in parts):
                self._results[key] = [None if one is None else _described(one) for one in parts]
            return result
        made = [
            form and torch.empty_strided(*form[:2], dtype=form[2], device="meta")
            for form in self._results[key]
        ]
        return tuple(made) if count > 1 else made[0]
