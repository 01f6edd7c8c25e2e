"""Pruning and the older `weight_norm` and `spectral_norm`, which compute a weight before each call
of its module, and parametrizations, which compute it whenever it is read.
"""

from __future__ import annotations

from typing import Any

import torch

from .primitives import known


class _Rebuilder:
    """A hook that sets the weight from the parameter that has taken its place."""

    def __init__(self, module: Any, name: str, suffix: str) -> None:
        self.name, self.source = name, name + suffix
        if not hasattr(module, self.source):
            setattr(module, self.source, getattr(module, name))
            delattr(module, name)
        self.handle = module.register_forward_pre_hook(self)
        setattr(module, f"_{name}_rebuilder", self)

    def __call__(self, module: Any, args: Any = ()) -> None:
        weight = getattr(module, self.source) * getattr(module, f"{self.name}_mask")
        setattr(module, self.name, weight)


def custom_from_mask(module: Any, name: str, mask: Any) -> Any:
    if known(isinstance(module, torch.nn.Module), False) and known(name, ""):
        module.register_buffer(f"{name}_mask", mask)
        _Rebuilder(module, name, "_orig")(module)
    return module
