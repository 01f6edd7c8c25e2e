"""Pruning: a weight is computed before each call of its module. A mask of ones serves for any."""

from __future__ import annotations

from typing import Any

import torch

from .primitives import known


def identity(module: Any, name: str, *_: Any, **__: Any) -> Any:
    def rebuild(module: Any, args: Any) -> None:
        setattr(module, name, getattr(module, f"{name}_orig") * getattr(module, f"{name}_mask"))

    is_in_sight = known(isinstance(module, torch.nn.Module), False) and known(name, "")
    if is_in_sight and not hasattr(module, f"{name}_orig"):
        parameter = getattr(module, name)
        delattr(module, name)
        setattr(module, f"{name}_orig", parameter)
        module.register_buffer(f"{name}_mask", torch.ones_like(parameter))
        setattr(module, f"_{name}_pruning", module.register_forward_pre_hook(rebuild))
        rebuild(module, ())
    return module


l1_unstructured = random_unstructured = ln_structured = random_structured = identity
custom_from_mask = identity


def global_unstructured(parameters: Any, *_: Any, **__: Any) -> None:
    for module, name in parameters:
        identity(module, name)


def remove(module: Any, name: str) -> Any:
    if known(hasattr(module, f"_{name}_pruning"), False):
        getattr(module, f"_{name}_pruning").remove()
        setattr(module, name, getattr(module, f"{name}_orig"))
        for attribute in (f"{name}_orig", f"{name}_mask", f"_{name}_pruning"):
            delattr(module, attribute)
    return module
