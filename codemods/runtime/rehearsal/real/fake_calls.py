"""Calling a fake: a logger, a launcher, a method of faked data, or a model out of sight."""

from __future__ import annotations

import inspect
from types import FunctionType, MethodType
from typing import Any

import torch

from ....torchspec.models import HANDING_BACK
from ..arguments import completed
from ..stage import stage
from ..standins.unknowns import LAUNCHERS
from .fakes import SIZE, Fake, carries_graph, joined, settled
from .forwards import sides_named
from .mode import with_fakes
from .shapes import Form, data
from .shown import show
from .state import leave, state, within

_RESIZING = ("Resize", "CenterCrop", "RandomCrop", "RandomResizedCrop", "Scale")

Arguments = tuple[Any, ...]


def call_fake(callee: Fake, args: Arguments, kwargs: dict[str, Any]) -> Any:
    owner, name = callee.owner, callee.name.rpartition(".")[2]
    is_training = name in ("backward", "manual_backward", "zero_grad")
    if is_training or stage.call_site in stage.owners:
        leave("the model or its optimizer")
    if owner is not None and _may_be_tensor_method(name, args):
        if not owner.is_batch and next(within(args, (torch.Tensor, float)), None) is not None:
            show(*args, **kwargs)  # as in `meter.add(loss)`
        return _call_tensor_method(owner, name, args, kwargs)
    if name in HANDING_BACK and args:
        return args[0] if len(args) == 1 else args
    target = kwargs.get("target", args[0] if args else None)
    if isinstance(target, (FunctionType, MethodType)) and name in LAUNCHERS:
        given = kwargs.get("args", args[1] if len(args) > 1 else ())
        rank = [0] if name == "spawn" else []
        completed(target)(*rank, *(given if isinstance(given, (list, tuple)) else ()))
        return Fake(name)
    if len(args) == 1 and not kwargs and isinstance(target, (FunctionType, type, property)):
        return completed(target) if isinstance(target, FunctionType) else target  # a decorator
    if name in _RESIZING:
        sides_named.extend(size for size in within(args[:1], int) if size > 1)
    if name == "step" and (
        isinstance(target, torch.optim.Optimizer) or (callee.is_tracked and not args)
    ):
        leave("an optimizer")
    show(*args, **kwargs)
    state.fake_calls += 1
    callee.calls += not state.is_trying
    result = callee.derived("()", (args, kwargs), callee.calls)
    result.rows = 0
    result.is_batch |= name == "sample"
    holds_weights = stage.call_site in stage.module_calls or name.endswith("parameters")
    has_graph = holds_weights or carries_graph((args, kwargs))
    is_lazy = any(inspect.isgenerator(one) for one in args)  # such as `net.parameters()`
    result.is_tracked = (result.is_tracked or has_graph or is_lazy) and torch.is_grad_enabled()
    return result


def _may_be_tensor_method(name: str, args: Arguments) -> bool:
    is_labelled = name not in ("to", "type") and any(isinstance(one, (str, dict)) for one in args)
    return hasattr(torch.Tensor, name) and not is_labelled


def _call_tensor_method(fake: Fake, name: str, args: Arguments, kwargs: dict[str, Any]) -> Any:
    if name == "size":
        return fake.shape()[args[0]] if args else fake.shape()
    if name in ("item", "numel", "dim"):
        return fake.as_number(0.5 if name == "item" else SIZE)
    if name in ("to", "cuda", "cpu", "contiguous", "type_as"):
        return fake
    like = next(within((args, kwargs), torch.Tensor), None)
    if like is not None and name.endswith("_as"):
        return data(fake, Form(tuple(like.shape), like.dtype))
    if like is not None:
        return with_fakes(getattr(torch.Tensor, name), (fake, *settled(args)), settled(kwargs))
    if name.startswith("new_") or (name == "new" and args):
        return stage.call(stage.call_site, getattr(torch.zeros(()), name), *args, **kwargs)
    if name == "requires_grad_":
        fake.is_tracked = True
        return fake
    result = joined(name, (fake, *args), [fake, *within((args, kwargs), Fake)])
    result.is_tracked &= name not in ("detach", "numpy", "tolist", "argmax")
    return result
