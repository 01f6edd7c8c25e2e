"""Tells of clipping and scaling, by wrapping torch's functions before the program has them."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import torch

_NO_LIMIT = 1e4  # from here on, a limit is only there to get the norm

# It gets the parameters, and whether they came from an iterator that had none left.
Listener = Callable[[list[torch.Tensor], bool], None]


def watch_clipping(listener: Listener) -> None:
    for name in ("clip_grad_norm_", "clip_grad_value_"):
        watched = _watched(getattr(torch.nn.utils, name), listener)
        setattr(torch.nn.utils, name, watched)
        setattr(torch.nn.utils.clip_grad, name, watched)


def _watched(function: Callable[..., Any], listener: Listener) -> Callable[..., Any]:
    signature = inspect.signature(function)

    @functools.wraps(function)
    def watched(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        given, limit = bound.args[:2]
        listed = [given] if isinstance(given, torch.Tensor) else list(given)
        if isinstance(limit, torch.Tensor) or 0 < float(limit) < _NO_LIMIT:
            listener(listed, not listed and isinstance(given, Iterator))
        return function(listed, *bound.args[1:], **bound.kwargs)

    return watched


def watch_scaling(listener: Callable[[bool], None]) -> None:
    """It is told False when a loss is scaled, and True when that is undone or allowed for."""
    scaler = getattr(torch.amp, "GradScaler", None) or torch.cuda.amp.GradScaler

    def wrap(name: str) -> None:
        method = getattr(scaler, name)

        @functools.wraps(method)
        def watched(self: Any, *args: Any, **kwargs: Any) -> Any:
            if self.is_enabled():
                listener(name != "scale")
            return method(self, *args, **kwargs)

        setattr(scaler, name, watched)

    for name in ("scale", "unscale_", "get_scale"):
        wrap(name)
