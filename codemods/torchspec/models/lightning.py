"""Lightning: one epoch of `Trainer.fit`, and what a LightningModule inherits."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from .distributed import has_several_processes, replicate
from .primitives import call_hook, iterations, known


def _notify(module: Any, name: str, *args: Any) -> None:
    for callback in known(module.trainer.callbacks, []):
        call_hook(callback, name, module.trainer, module, *args)
    call_hook(module, name, *args)


def _inherited(module: Any, name: str, *args: Any, **kwargs: Any) -> None:
    """Calls a method of LightningModule, which may lie behind a base class that is out of sight."""
    owner = type(module) if known(hasattr(module, name), False) else LightningModule
    getattr(owner, name)(module, *args, **kwargs)


def _optimizers(configured: Any) -> list[Any]:
    """Those in any of the forms that `configure_optimizers` may return."""
    if known(isinstance(configured, dict), False):
        return [configured["optimizer"]]
    if not known(isinstance(configured, (list, tuple)), False):
        return [] if known(configured is None, False) else [configured]
    if configured and known(isinstance(configured[0], (list, tuple)), False):
        return _optimizers(configured[0])  # the second list holds schedulers
    return [optimizer for entry in configured for optimizer in _optimizers(entry)]


def _parameters(optimizer: Any) -> list[Any]:
    return [p for group in known(optimizer.param_groups, []) for p in known(group["params"], [])]


def _entries(output: Any) -> dict[str, Any]:
    if known(isinstance(output, dict), False):
        return dict(output)
    return {} if known(output is None, False) else {"loss": output}


class LightningModule(torch.nn.Module):
    automatic_optimization = True
    trainer: Any

    @property
    def global_step(self) -> Any:
        return self.trainer.global_step

    def optimizers(self, *_: Any, **__: Any) -> Any:
        found = self.trainer.optimizers
        return found[0] if known(len(found) == 1, False) else found

    def manual_backward(self, loss: Any, *args: Any, **kwargs: Any) -> None:
        _notify(self, "on_before_backward", loss)
        _inherited(self, "backward", loss, *args, **kwargs)
        _notify(self, "on_after_backward")

    def backward(self, loss: Any, *args: Any, **kwargs: Any) -> None:
        loss.backward(*args, **kwargs)

    def optimizer_step(self, epoch: int, index: int, optimizer: Any, closure: Any = None) -> None:
        optimizer.step(closure=closure)

    def optimizer_zero_grad(self, epoch: int, index: int, optimizer: Any) -> None:
        optimizer.zero_grad()

    def toggle_optimizer(self, optimizer: Any, *_: Any) -> None:
        own = set(_parameters(optimizer))
        self.trainer.frozen = []
        for other in known(self.trainer.optimizers, []):
            for parameter in [] if other is optimizer else _parameters(other):
                if known(parameter.requires_grad, False) and not known(parameter in own, False):
                    parameter.requires_grad = False
                    self.trainer.frozen.append(parameter)

    def untoggle_optimizer(self, *_: Any) -> None:
        for parameter in known(self.trainer.frozen, []):
            parameter.requires_grad = True

    def toggled_optimizer(self, optimizer: Any) -> Any:
        self.toggle_optimizer(optimizer)
        return _OnExit(self.untoggle_optimizer)

    def freeze(self) -> None:
        self.requires_grad_(False).eval()

    def unfreeze(self) -> None:
        self.requires_grad_(True).train()

    def log(self, *args: Any, **kwargs: Any) -> None:
        print(args, kwargs)  # it shows the values, and keeps no graph

    log_dict = log


class _OnExit:
    def __init__(self, finish: Callable[[], None]) -> None:
        self.finish = finish

    def __enter__(self) -> None:
        return None

    def __exit__(self, *_: Any) -> None:
        self.finish()


class Trainer:
    def __init__(self, *_: Any, callbacks: Any = None, **settings: Any) -> None:
        callbacks = known(callbacks, None) or []
        self.callbacks = (
            list(callbacks) if known(isinstance(callbacks, (list, tuple)), False) else [callbacks]
        )
        self._settings = settings
        self.checks_sanity = known(settings.get("num_sanity_val_steps", 2), 2) != 0

    def fit(
        self, model: Any, train_dataloaders: Any = None, val_dataloaders: Any = None, **_: Any
    ) -> None:
        if not known(hasattr(model, "training_step"), False):
            return
        model.trainer, self.lightning_module, self.global_step = self, model, 0
        _notify(model, "setup", "fit")
        call_hook(model, "configure_model")
        if has_several_processes(self._settings):
            replicate(model, self._settings)
        unseen_optimizer: Any = ...
        self.optimizers = _optimizers(call_hook(model, "configure_optimizers")) or [
            unseen_optimizer
        ]
        _notify(model, "on_fit_start")
        validates = known(hasattr(model, "validation_step"), False)
        validates = validates and known(val_dataloaders is not None, True)
        if validates and self.checks_sanity:
            self._validate(model, val_dataloaders)
        _notify(model, "on_train_start")
        _notify(model, "on_train_epoch_start")
        for index, batch in iterations(train_dataloaders, model):
            self.global_step = index
            _notify(model, "on_train_batch_start", batch, index)
            _notify(model, "on_train_batch_end", self._train(model, batch, index), batch, index)
        if validates:
            self._validate(model, val_dataloaders)
        for name in ("on_train_epoch_end", "on_train_end", "on_fit_end"):
            _notify(model, name)

    def _train(self, model: Any, batch: Any, index: int) -> dict[str, Any]:
        """The step's outputs, of which only the loss is detached."""
        has_choice = known(hasattr(model, "automatic_optimization"), False)
        if has_choice and not model.automatic_optimization:
            outputs = _entries(call_hook(model, "training_step", batch, index))
        elif len(self.optimizers) == 1:
            outputs = self._optimize(model, self.optimizers[0], batch, index)
        else:  # Lightning 1 took the optimizers in turn
            for position, optimizer in enumerate(self.optimizers):
                LightningModule.toggle_optimizer(model, optimizer)
                outputs = self._optimize(model, optimizer, batch, index, position)
                LightningModule.untoggle_optimizer(model)
        if "loss" in outputs:
            outputs["loss"] = outputs["loss"].detach()
        return outputs

    def _optimize(self, model: Any, optimizer: Any, batch: Any, index: int, *more: int) -> Any:
        results = []

        def closure() -> Any:
            results.append(_entries(call_hook(model, "training_step", batch, index, *more)))
            _notify(model, "on_before_zero_grad", optimizer)
            _inherited(model, "optimizer_zero_grad", 0, index, optimizer)
            loss = results[-1].get("loss")
            if known(loss is not None, True):
                LightningModule.manual_backward(model, loss)
            _notify(model, "on_before_optimizer_step", optimizer)
            return loss

        _inherited(model, "optimizer_step", 0, index, optimizer, closure)
        if not results:  # the optimizer's `step` is out of sight
            closure()
        return results.pop()

    def _validate(self, model: Any, loader: Any) -> None:
        training = [part for part in model.modules() if known(part.training, False)]
        for part in training:
            part.training = False
        with torch.no_grad():
            _notify(model, "on_validation_start")
            _notify(model, "on_validation_epoch_start")
            for index, batch in iterations(loader, model):
                _notify(model, "on_validation_batch_start", batch, index)
                output = call_hook(model, "validation_step", batch, index)
                _notify(model, "on_validation_batch_end", output, batch, index)
            _notify(model, "on_validation_epoch_end")
            _notify(model, "on_validation_end")
        for part in training:
            part.training = True
