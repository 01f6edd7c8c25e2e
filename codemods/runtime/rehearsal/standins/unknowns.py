"""Calling something whose code is out of sight: a method, a module, or any other function."""

from __future__ import annotations

from types import FunctionType, MethodType
from typing import Any

import torch

from ....torchspec.models import HANDING_BACK
from ..arguments import completed
from ..stage import stage
from . import gradients
from .modules import Module, note_weights, parameters_of, weight_of, weights_within
from .operations import apply_weights, operate, set_requires_grad
from .optimizers import Optimizer, optimizer_for
from .values import Kind, Value, cutting, operands, saving, unknown

# They call the function that they are given.
LAUNCHERS = ("spawn", "launch", "notebook_launcher", "Process", "Thread", "run", "Fire")
_STORING = ("append", "appendleft", "extend", "insert")
_UNTRACKED = ("sample", "sample_n", "state_dict", "data_ptr")

Arguments = tuple[Any, ...]


def call_unknown(callee: Value, args: Arguments, kwargs: dict[str, Any]) -> Any:
    receiver, name = callee.parent, callee.attribute
    if receiver is not None and name:
        if name in ("forward", "__call__"):
            receiver.is_module = True
            return call_unknown(receiver, args, kwargs)
        if stage.call_site not in stage.module_calls or receiver.kind is Kind.TENSOR:
            answer = _call_method(receiver, name, args, kwargs)
            if answer is not NotImplemented:
                return answer
    target = kwargs.get("target", args[0] if args else None)
    if isinstance(target, (FunctionType, MethodType)):
        launcher = callee.name.rpartition(".")[2]
        if launcher in LAUNCHERS:
            given = kwargs.get("args", args[1] if len(args) > 1 else ())
            rank = [0] if launcher == "spawn" else []
            completed(target)(*rank, *(given if isinstance(given, (list, tuple)) else ()))
            return unknown(launcher)
    if len(args) == 1 and not kwargs and isinstance(target, (FunctionType, type, property)):
        return completed(target) if isinstance(target, FunctionType) else target  # a decorator
    inner = [thing for thing in callee.wraps if isinstance(thing, Module)]
    if len(inner) == 1:
        return inner[0](*args, **kwargs)
    return _call_function(callee, [*args, *kwargs.values()])


def _is_module(thing: Any) -> bool:
    return isinstance(thing, Module) or (isinstance(thing, Value) and thing.is_module)


def _call_function(callee: Value, arguments: list[Any]) -> Value:
    handed = [thing for thing in arguments if _is_module(thing)]
    values = [value for value in operands(arguments) if not value.is_module]
    if callee.is_tracked:  # a method of a distribution, say
        values.append(callee)
    is_guess = (
        stage.plan["generous"]
        and callee.kind is Kind.UNKNOWN
        and any(value.kind is not Kind.NUMBER for value in values)
        and not any(value.is_tracked for value in values)
    )
    holds_weights = callee.is_module or (callee.kind is Kind.UNKNOWN and weights_within(callee))
    if stage.call_site in stage.module_calls or holds_weights or is_guess:
        weights = [weights for thing in handed for weights in parameters_of(thing)]
        if callee.is_module or not weights:
            # With the parts that the program has named or replaced, such as a new last layer.
            weights += dict.fromkeys([weight_of(callee), *weights_within(callee)])
        note_weights(weights)
        output = apply_weights(values, weights, Kind.UNKNOWN)
        for hook in _root(callee).hooks:
            hook(callee, tuple(values), output)
        return output
    if callee.parent is not None and not callee.is_tracked and callee.attribute:
        values.append(callee)  # so that its value is the same with and without a graph
    is_optimizer = any(type(thing) is list and thing for thing in arguments) and all(
        value.is_parameter or not value.is_tracked for value in values
    )
    held = [value for value in values if value.is_parameter and is_optimizer]
    output = (cutting if held else saving)(values, Kind.UNKNOWN)
    output.name = f"{callee.name[-80:]}()"
    output.wraps = (*(thing for thing in handed if isinstance(thing, Module)), *held)
    return output


def _root(value: Value) -> Value:
    while value.parent is not None:
        value = value.parent
    return value


def _call_method(receiver: Value, name: str, args: Arguments, kwargs: dict[str, Any]) -> Any:
    is_tensor = receiver.kind is Kind.TENSOR or receiver.is_tracked
    if name in ("backward", "manual_backward"):
        if args and not is_tensor:
            return gradients.backward(*args, **kwargs)  # `accelerator.backward(loss)`
        return gradients.backward(receiver, *args, **kwargs)
    if name == "register_hook":
        return gradients.register_hook(receiver, *args, **kwargs)
    if name in _UNTRACKED and not (receiver.is_module and operands(args)):
        return cutting([receiver], Kind.UNKNOWN)
    if receiver.kind is Kind.UNKNOWN:
        for role in (_as_optimizer, _as_module, _as_container):
            answer = role(receiver, name, args, kwargs)
            if answer is not NotImplemented:
                return answer
    if callable(getattr(torch.Tensor, name, None)):
        return operate(f"torch.Tensor.{name}", (receiver, *args), kwargs, None)
    return NotImplemented


def _is_optimizer(thing: Any) -> bool:
    if not isinstance(thing, Value):
        return isinstance(thing, Optimizer)
    return thing.optimizer is not None or any(isinstance(inner, Value) for inner in thing.wraps)


def _step(optimizer: Any, *args: Any, **kwargs: Any) -> Any:
    return (optimizer_for(optimizer) if isinstance(optimizer, Value) else optimizer).step(
        *args, **kwargs
    )


def _as_optimizer(receiver: Value, name: str, args: Arguments, kwargs: dict[str, Any]) -> Any:
    if name in HANDING_BACK and args:
        return args[0] if len(args) == 1 else args
    if name == "zero_grad":
        # A module and an optimizer both have it; only a later `step` tells them apart.
        optimizer_for(receiver).zero_grad()
        receiver.is_module = True
        for weights in weights_within(receiver):
            weights.tensor.grad = None
        return None
    if name not in ("step", "optimizer_step"):
        return NotImplemented
    is_listed = stage.call_site in stage.owners or "closure" in kwargs
    if args and not isinstance(args[0], (FunctionType, MethodType)):  # `scaler.step(optimizer)`
        if is_listed or _is_optimizer(args[0]) or hasattr(args[0], "step"):
            return _step(args[0])
    elif is_listed or _is_optimizer(receiver) or "opt" in receiver.name.rpartition(".")[2].lower():
        return _step(receiver, *args, **kwargs)
    return NotImplemented


def _as_module(receiver: Value, name: str, args: Arguments, kwargs: dict[str, Any]) -> Any:
    if receiver.is_tracked:
        return NotImplemented
    if name in ("train", "eval") and not operands(args):
        receiver.is_module = True
        return receiver
    if name in ("parameters", "named_parameters"):
        receiver.is_module = True
        weights = parameters_of(receiver)
        return weights if name == "parameters" else [(w.name + ".weight", w) for w in weights]
    if name == "apply" and args and not isinstance(args[0], Value):
        return receiver
    if name == "register_forward_hook" and args:
        _root(receiver).hooks += (args[0],)
        return unknown("handle")
    if name == "requires_grad_":
        flag = args[0] if args else kwargs.get("requires_grad", True)
        if flag is False or receiver.is_module or receiver.is_frozen:
            receiver.is_frozen = flag is False
            for weight in weights_within(receiver):
                set_requires_grad(weight, flag)
            return receiver
    return NotImplemented


def _as_container(receiver: Value, name: str, args: Arguments, kwargs: dict[str, Any]) -> Any:
    if name in _STORING and args:
        return receiver.absorb(args[-1])
    if name == "clear":
        return receiver.clear()
    if name in ("get", "pop", "setdefault") and args:
        return receiver[args[0]]
    if name in ("keys", "values", "items") and not args:
        keys = [key[0] for key in receiver.members if key != ((),) and isinstance(key, tuple)]
        entries = {key: receiver[key] for key in keys or ("first", "second")}
        return list(getattr(entries, name)())
    return NotImplemented
