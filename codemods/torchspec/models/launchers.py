"""Accelerate and Fabric in one process, where a gather hands back its tensor with the graph."""

from __future__ import annotations

from typing import Any

import torch


class _Launcher:
    def __init__(self, *_: Any, **__: Any) -> None:
        return

    def _each(self, *things: Any, **_: Any) -> Any:
        return things[0] if len(things) == 1 else things

    def _first(self, thing: Any = None, *_: Any, **named: Any) -> Any:
        return next(iter(named.values())) if named and thing is None else thing

    def backward(self, loss: Any, *args: Any, **kwargs: Any) -> None:
        loss.backward(*args, **kwargs)


class Accelerator(_Launcher):
    prepare = _Launcher._each
    prepare_model = prepare_optimizer = prepare_data_loader = unwrap_model = _Launcher._first
    gather = gather_for_metrics = pad_across_processes = _Launcher._first

    def reduce(self, tensor: Any, *_: Any, **__: Any) -> Any:
        return tensor.clone()

    def clip_grad_norm_(self, *args: Any, **kwargs: Any) -> Any:
        return torch.nn.utils.clip_grad_norm_(*args, **kwargs)


class Fabric(_Launcher):
    setup = setup_optimizers = setup_dataloaders = _Launcher._each
    setup_module = to_device = all_gather = all_reduce = _Launcher._first

    def launch(self, function: Any = None, *args: Any, **kwargs: Any) -> Any:
        return function and function(self, *args, **kwargs)
