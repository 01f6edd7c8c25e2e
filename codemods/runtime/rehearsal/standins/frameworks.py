"""Classes that call the project's code back: Lightning's trainer, and data loaders."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Iterator
from typing import Any

from ..stage import stage
from . import gradients
from .modules import Module
from .operations import set_requires_grad
from .optimizers import Optimizer, optimizer_for
from .values import Kind, Value, keeping, operands, unknown


class Unseen(Module):
    """A base class whose code is out of sight. It may be a module, and may be Lightning's."""

    automatic_optimization = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        for name, value in kwargs.items():
            vars(self).setdefault(name, value)
        # A distribution, say, whose attributes and methods lead back to what it was made of.
        given = operands([*args, *kwargs.values()])
        vars(self)["_made_of"] = [value for value in given if value.is_tracked]

    def __init_subclass__(cls, **_: Any) -> None:
        pass

    def optimizers(self, *_: Any, **__: Any) -> Any:
        found = _optimizers(self)
        return found[0] if len(found) == 1 else found or unknown("optimizers()")

    def manual_backward(self, loss: Any, *args: Any, **kwargs: Any) -> None:
        gradients.backward(loss, *args, **kwargs)

    def toggle_optimizer(self, optimizer: Any, *_: Any) -> None:
        own = _parameters(optimizer)
        others = {p for other in _optimizers(self) for p in _parameters(other)} - own
        self._toggled = [weights for weights in others if weights.is_tracked]
        for weights in self._toggled:
            set_requires_grad(weights, False)

    def untoggle_optimizer(self, *_: Any) -> None:
        for weights in vars(self).pop("_toggled", ()):
            set_requires_grad(weights, True)


def _parameters(optimizer: Any) -> set[Value]:
    groups = optimizer.param_groups if isinstance(optimizer, Optimizer) else []
    return {weights for group in groups for weights in group["params"]}


def _optimizers(module: Any) -> list[Any]:
    if "_optimizers" not in vars(module):
        vars(module)["_optimizers"] = _flatten(_notify(module, "configure_optimizers"))
    found: list[Any] = vars(module)["_optimizers"]
    return found


def _flatten(configured: Any) -> list[Any]:
    """The optimizers in any of the forms that `configure_optimizers` may return."""
    if isinstance(configured, dict):
        return _flatten(configured.get("optimizer"))
    if isinstance(configured, (list, tuple)):
        if configured and isinstance(configured[0], (list, tuple)):
            return _flatten(configured[0])  # the second list holds schedulers
        return [optimizer for entry in configured for optimizer in _flatten(entry)]
    if isinstance(configured, Value):
        return [optimizer_for(configured)]
    return [] if configured is None else [configured]


def _notify(module: Any, name: str, *args: Any) -> Any:
    """Calls a hook, if the class has it, with as many arguments as it takes."""
    hook = getattr(module, name, None)
    if hook is None or isinstance(hook, Value):
        return None
    wanted = len(inspect.signature(hook).parameters)
    return hook(*[*args, *(unknown("argument") for _ in range(wanted))][:wanted])


class Trainer:
    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    def fit(self, model: Any = None, *_: Any, **__: Any) -> None:
        if not isinstance(model, Module):
            return
        _notify(model, "setup", "fit")
        optimizers = _optimizers(model) or [optimizer_for(unknown("optimizer"))]
        for hook in ("on_fit_start", "on_train_start", "on_train_epoch_start"):
            _notify(model, hook)
        watches = stage.plan["counts_graphs"] and stage.watches(stage.call_site)
        first_turn = stage.iterations + 1
        outputs = []
        for index in range(stage.turns):
            if watches:
                stage.next_iteration()
            outputs.append(_detached(self._train_batch(model, optimizers, index)))
            if watches:
                stage.count_graphs(first_turn)
        _notify(model, "training_epoch_end", outputs)
        _notify(model, "on_train_epoch_end")

    def _train_batch(self, model: Any, optimizers: list[Any], index: int) -> Any:
        batch, output, fit = unknown("batch"), None, stage.call_site
        vars(model).update(global_step=index, current_epoch=0)
        _notify(model, "on_train_batch_start", batch, index)
        if model.automatic_optimization is False:
            output = _notify(model, "training_step", batch, index)
        for position, optimizer in enumerate(optimizers):
            if model.automatic_optimization is False:
                break
            Unseen.toggle_optimizer(model, optimizer)
            output = _notify(model, "training_step", batch, index, position)
            loss = output.get("loss") if isinstance(output, dict) else output
            if isinstance(loss, Value):
                stage.call_site = stage.statement = fit
                optimizer.zero_grad()
                gradients.backward(loss)
                optimizer.step()
            Unseen.untoggle_optimizer(model)
        _notify(model, "on_train_batch_end", _detached(output), batch, index)
        return output


def _detached(output: Any) -> Any:
    if isinstance(output, dict):
        return {key: _detached(value) for key, value in output.items()}
    return output.alias(output.tensor.detach()) if isinstance(output, Value) else output


class TensorDataset:
    def __init__(self, *tensors: Any) -> None:
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Any, ...]:
        return tuple(tensor[index] for tensor in self.tensors)

    def __len__(self) -> int:
        return stage.turns


class DataLoader:
    """Reads the project's own dataset, since a graph may come in with the data."""

    def __init__(self, dataset: Any = None, *_: Any, collate_fn: Any = None, **__: Any) -> None:
        self.dataset = dataset
        self.collate_fn = collate_fn

    def __len__(self) -> int:
        return stage.turns

    def __iter__(self) -> Iterator[Any]:
        samples = list(itertools.islice(self._samples(), stage.turns)) or [unknown("batch")]
        for index in range(stage.turns):
            sample = samples[index % len(samples)]
            is_own = callable(self.collate_fn) and not isinstance(self.collate_fn, Value)
            yield self.collate_fn([sample, sample]) if is_own else _collate(sample)

    def _samples(self) -> Iterator[Any]:
        if hasattr(self.dataset, "__iter__"):
            yield from self.dataset
        elif hasattr(self.dataset, "__getitem__"):
            yield from (self.dataset[index] for index in range(stage.turns))


def _collate(sample: Any) -> Any:
    if isinstance(sample, dict):
        return {key: _collate(value) for key, value in sample.items()}
    if isinstance(sample, (list, tuple)):
        return [_collate(part) for part in sample]
    is_tensor = isinstance(sample, Value) and sample.kind is Kind.TENSOR
    return keeping(operands([sample]), Kind.TENSOR if is_tensor else Kind.UNKNOWN)
