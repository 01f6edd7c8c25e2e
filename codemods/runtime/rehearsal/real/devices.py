"""Every device is the CPU, or for a large model `meta`, which has shapes and no numbers."""

from __future__ import annotations

from typing import Any

import torch

from ..stage import stage
from .state import replaced, state, unwatched

_IN_PLACE = frozenset("__setitem__ __iadd__ __isub__ __imul__ __itruediv__ __idiv__".split())
_UNINITIALISED = frozenset("empty empty_like new_empty".split())
_FACTORIES = frozenset("empty zeros ones full rand randn eye".split())
_READING = frozenset(
    "item tolist numpy __array__ __float__ __int__ __index__ __bool__ __format__".split()
)


def is_in_place(name: str) -> bool:
    return name in _IN_PLACE or (name.endswith("_") and not name.endswith("__"))


def perform(function: Any, name: str, args: Any, kwargs: Any, tensors: list[torch.Tensor]) -> Any:
    is_meta = state.is_meta and any(one.is_meta for one in tensors)
    device = "meta" if is_meta else "cpu"
    if name in ("cuda", "pin_memory", "share_memory_") or (is_meta and name == "cpu"):
        return args[0]
    if name in ("to", "_parse_to"):
        args = [device if type(one) in (str, int, torch.device) else one for one in args]
    elif name == "type" and len(args) > 1:
        named = getattr(torch, args[1].rpartition(".")[2]) if isinstance(args[1], str) else args[1]
        dtype = (
            torch.get_default_dtype() if named is torch.Tensor else getattr(named, "dtype", named)
        )
        function, args = torch.Tensor.to, (args[0], dtype)
    if kwargs.get("device") is not None:
        kwargs = {**kwargs, "device": device}
    if "pin_memory" in kwargs:
        kwargs = {**kwargs, "pin_memory": False}
    if state.is_meta:
        return (_on_meta if is_meta else _made_on_meta)(function, name, args, kwargs)
    result = function(*args, **kwargs)
    if name in _UNINITIALISED:
        result.data.zero_()  # or the two runs would differ
    return result


def _made_on_meta(function: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
    """Indices and masks stay real for as long as they can, since shapes may depend on them."""
    if name in _FACTORIES and (kwargs.get("dtype") or torch.float32).is_floating_point:
        return function(*args, **{**kwargs, "device": "meta"})
    return moved(function(*args, **kwargs))


def moved(result: Any) -> Any:
    """To where the run keeps its floats."""
    if not (state.is_meta and isinstance(result, torch.Tensor) and result.is_floating_point()):
        return result
    with unwatched():
        if result.is_leaf:
            return result.detach().to("meta").requires_grad_(result.requires_grad)
        return result.to("meta")


def _on_meta(function: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
    first = args[0] if args else None
    if name in _READING:  # ones raise wherever the real numbers would
        ones = torch.ones((), dtype=args[0].dtype, requires_grad=args[0].requires_grad)
        result = function(ones.expand(args[0].shape), *args[1:], **kwargs)
        stage.truths_asked += name == "__bool__"
        return stage.plan["otherwise"] if name == "__bool__" else result
    if is_in_place(name) and isinstance(first, torch.Tensor) and not first.is_meta:
        return None if name == "__setitem__" else first
    if name not in ("__getitem__", "__setitem__", "_pack_padded_sequence") or not args[0].is_meta:
        args, kwargs = replaced((args, kwargs), torch.Tensor, lambda one: one.to("meta"))
    return function(*args, **kwargs)
