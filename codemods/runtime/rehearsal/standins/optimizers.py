"""Optimizers. Each makes a plain gradient step in place, which is all that a graph can notice."""

from __future__ import annotations

import functools
from collections import defaultdict
from typing import Any

import torch

from ..stage import stage
from .modules import Module, parameters_of
from .values import Kind, Value, parameter

_RATE = 0.05


def _weights(things: Any) -> list[Value]:
    if isinstance(things, Module):
        return parameters_of(things)
    if isinstance(things, Value):
        return [things] if things.kind is Kind.TENSOR else parameters_of(things)
    found = []
    for thing in things:
        thing = thing[1] if isinstance(thing, tuple) else thing  # from `named_parameters`
        if isinstance(thing, Value) and thing.kind is Kind.UNKNOWN and not thing.is_tracked:
            thing.tensor = parameter(thing.name).tensor
        found.append(thing)
    return [thing for thing in found if isinstance(thing, Value) and thing.tensor.is_leaf]


class Optimizer:
    """The base class. A project's subclass steps by its own code, which `Value.changed` sees."""

    def __init__(self, params: Any = (), defaults: Any = None, *_: Any, **settings: Any) -> None:
        self.defaults = dict(defaults) if isinstance(defaults, dict) else {"lr": _RATE, **settings}
        self.state: dict[Any, Any] = defaultdict(dict)
        self.param_groups: list[dict[str, Any]] = []
        # Whether it may own more than it was seen to get.
        self._is_open = isinstance(params, Value) and params.kind is not Kind.TENSOR
        entries = params if isinstance(params, (Value, Module)) else list(params)
        has_groups = isinstance(entries, list) and any(isinstance(e, dict) for e in entries)
        for group in entries if has_groups else [{"params": entries}]:  # type: ignore[union-attr]
            self.add_param_group(group if isinstance(group, dict) else {"params": group})

    def add_param_group(self, group: dict[str, Any]) -> None:
        group["params"] = _weights(group["params"])
        for key, value in self.defaults.items():
            group.setdefault(key, value)
        self.param_groups.append(group)
        stage.owned.update(id(value.tensor) for value in group["params"])

    def _tensors(self) -> dict[int, torch.Tensor]:
        values = [value for group in self.param_groups for value in group["params"]]
        return {**{id(v.tensor): v.tensor for v in values}, **vars(self).get("_adopted", {})}

    def zero_grad(self, *_: Any, **__: Any) -> None:
        self._zeroed_at = stage.backwards
        for tensor in self._tensors().values():
            tensor.grad = None


class SteppingOptimizer(Optimizer):
    """The base of the classes in `torch.optim`, and what an unknown optimizer is taken for."""

    def step(self, closure: Any = None, *_: Any, **__: Any) -> Any:
        step = functools.partial(self._step, stage.call_site, closure)
        if any(name.endswith("_hooks") for name in vars(self)):
            return stage.modelled("hooks", "step_with_hooks")(self, step)
        return step()

    def _step(self, site: Any, closure: Any) -> Any:
        loss = None
        if callable(closure) and not isinstance(closure, Value):
            with torch.enable_grad():
                loss = closure()
        self._adopt(site)
        tensors = list(self._tensors().values())
        with torch.no_grad():
            for tensor in tensors:
                if tensor.grad is not None:
                    tensor.sub_(torch.nan_to_num(tensor.grad).tanh(), alpha=_RATE)
        stage.stepped(site, self, tensors, zeroed_at=vars(self).get("_zeroed_at", 0))
        return loss

    def _adopt(self, site: Any) -> None:
        adopted = vars(self).setdefault("_adopted", {})
        for call in stage.owners.get(site, ()):
            adopted.update(stage.weights_at.get(call, {}))
        # With nothing said or seen, it owns what has a gradient and no other owner.
        if not adopted and self._is_open and all(t.grad is None for t in self._tensors().values()):
            free = [t for t in stage.weights if t.grad is not None and id(t) not in stage.owned]
            adopted.update((id(tensor), tensor) for tensor in free)
        stage.owned.update(adopted)


class SearchingOptimizer(SteppingOptimizer):
    """LBFGS, whose one step moves the weights and then asks for the loss again."""

    def step(self, closure: Any = None, *_: Any, **__: Any) -> Any:
        loss = super().step(closure)
        super().step(closure)
        return loss


@functools.cache
def optimizer_class(name: str) -> type[SteppingOptimizer]:
    return type(name, (SearchingOptimizer if name == "LBFGS" else SteppingOptimizer,), {})


def optimizer_for(thing: Value) -> SteppingOptimizer:
    """Takes an unknown thing for an optimizer of whatever it was made from."""
    if thing.optimizer is None:
        thing.optimizer = SteppingOptimizer(thing)
    optimizer: SteppingOptimizer = thing.optimizer
    return optimizer
