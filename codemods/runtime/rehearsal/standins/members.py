"""Reading and writing the attributes of a stand-in value."""

from __future__ import annotations

from typing import Any

import torch

from ..stage import stage
from .modules import Module
from .operations import set_requires_grad
from .values import SIZE, Kind, Value, mix, number, operands, stamped, unknown

_SETTINGS = ("device", "dtype", "is_cuda", "layout")


def member(value: Value, name: str) -> Any:
    if name in value.members:
        return value.members[name]
    if value.kind is Kind.NUMBER and not hasattr(0.0, name) and not hasattr(0, name):
        raise AttributeError(f"'float' object has no attribute '{name}'")
    if value.kind is Kind.TENSOR and not hasattr(torch.Tensor, name):
        raise AttributeError(f"'Tensor' object has no attribute '{name}'")
    if name in ("detach", "backward") and (value.is_array or value.kind is Kind.SHAPE):
        raise AttributeError(f"an array or a shape has no attribute '{name}'")
    if name == "shape":
        return Value(Kind.SHAPE, "shape")
    if name in _SETTINGS:
        return unknown(name)
    if value.kind is Kind.TENSOR or value.is_tracked:
        found = _tensor_property(value, name)
        if found is not NotImplemented:
            return found
    for inner in value.wraps:
        if isinstance(inner, Module) and name == "module":
            return inner
    part = value.part(f".{name}", name)
    part.attribute = name
    return part


def _tensor_property(value: Value, name: str) -> Any:
    if name == "data":
        return value.alias(value.tensor.data)
    if name in ("T", "mT"):
        return value.alias(value.tensor.view(SIZE))
    if name == "grad":
        stage.grads_read.add(id(value.tensor))
        if value.tensor.grad is None:
            return None
        grad = Value(Kind.TENSOR, "gradient", value.tensor.grad)
        grad.parent = value if value.tensor.is_leaf else None  # never one that holds a graph
        return grad
    if name in ("requires_grad", "is_leaf", "is_sparse"):
        return getattr(value.tensor, name)
    if name == "grad_fn":
        return None if value.tensor.grad_fn is None else unknown("grad_fn")
    return number() if name == "ndim" else NotImplemented


def set_member(value: Value, name: str, new: Any) -> None:
    if value.kind is Kind.NUMBER:
        raise AttributeError(f"'float' object has no attribute '{name}'")
    is_tensor = value.kind is Kind.TENSOR or value.is_tracked
    if name == "requires_grad" and not value.is_module:
        if not value.tensor.is_leaf:
            raise RuntimeError("you can only change requires_grad flags of leaf variables")
        set_requires_grad(value, new)
    elif name == "data" and is_tensor:
        value.tensor.data = mix(operands([new])).detach()
        value.changed()
    elif name in ("grad", "_grad") and is_tensor:
        value.tensor.grad = None if new is None else stamped(mix(operands([new])))
        if isinstance(new, Value) and new.name == "gradient" and new.parent is not None:
            stage.share_gradient(new.parent.tensor, value.tensor)
    else:
        value.members[name] = new
