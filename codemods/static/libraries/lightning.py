"""Lightning: the loop that `Trainer.fit` runs, and what a LightningModule inherits."""

from __future__ import annotations

from ...core.faults import Level
from ..holders import snapshot_of_self
from ..machine import Machine
from ..values import (
    MISSING,
    TURNS,
    Count,
    Function,
    Instance,
    Keywords,
    Map,
    Native,
    Opaque,
    Seq,
    Value,
    unknown,
)
from . import anatomy, networks, tensors, training, unknowns

MODULE = "lightning.LightningModule"


def trainer(m: Machine, args: list[Value], kwargs: Keywords) -> Instance:
    made = Instance(None, "trainer")
    made.attributes["fit"] = Native(lambda a, k: _fit(m, a[0] if a else k.get("model")))
    return made


def _optimizers(configured: Value) -> list[Value]:
    if type(configured) is Map:
        return _optimizers(configured.get("optimizer", None))
    if type(configured) is Seq:
        listed = configured.items
        if len(listed) == 2 and all(type(part) is Seq for part in listed):
            listed = listed[0].items
        return [optimizer for part in listed for optimizer in _optimizers(part)]
    return [] if configured is None else [configured]


def _fit(m: Machine, module: Value) -> None:
    if type(module) is not Instance or module.cls is None:
        return
    cls = module.cls
    site, outer, span, run = m.site, m.stack, m.span, m.tick()

    def hook(name: str, *args: Value) -> Value:
        m.site = site
        method = cls.find(name)
        if type(method) is not Function:
            return None
        result = m.call(method, [module, *args[: len(method.node.args.args) - 1]])
        m.site = site
        return result

    hook("setup", "fit")
    optimizers = module.guessed["configured"] = _optimizers(hook("configure_optimizers"))
    for name in ("on_fit_start", "on_train_start", "on_train_epoch_start"):
        hook(name)
    for turn in range(TURNS + 1):
        m.stack = (*outer, Level("loop", span, run, turn))
        m.turn_started = m.clock
        batch = unknowns.fresh(m)
        module.guessed["global_step"] = Count(turn)
        hook("on_train_batch_start", batch, Count(turn))
        if module.attributes.get("automatic_optimization", True) is True:
            for index, optimizer in enumerate(optimizers or [unknown("optimizer")]):
                _automatic(
                    m, module, optimizer, len(optimizers) > 1, hook, [batch, Count(turn), index]
                )
        else:
            hook("training_step", batch, Count(turn))
        hook("on_train_batch_end", unknown(), batch, Count(turn))
        if m.detailed:
            snapshot_of_self(m, module)
    m.stack = outer
    hook("on_train_epoch_end")


def _automatic(
    m: Machine, module: Instance, optimizer: Value, toggles: bool, hook: Value, args: list[Value]
) -> None:
    if toggles:
        _toggle(m, module, optimizer)
    loss = hook("training_step", *args)
    loss = loss.get("loss", None) if type(loss) is Map else loss
    if type(loss) is Opaque:
        m.call_method(optimizer, "zero_grad", [])
        training.backward(m, [loss], {})
        m.call_method(optimizer, "step", [])
    if toggles:
        _untoggle(m, module)


def _toggle(m: Machine, module: Instance, optimizer: Value) -> None:
    own = getattr(optimizer, "native", None)
    if own is not None and own.complete:
        others = [w for w in anatomy.all_weights(module) if w.trainable and not own.touches(w)]
        module.guessed["toggled"] = others
        for weights in others:
            tensors.set_trainable(m, weights, False)


def _untoggle(m: Machine, module: Instance) -> None:
    for weights in module.guessed.pop("toggled", ()):
        tensors.set_trainable(m, weights, True)


def attribute(m: Machine, module: Instance, name: str) -> Value:
    if name == "manual_backward":
        return Native(lambda args, kwargs: training.backward(m, args, kwargs))
    if name == "optimizers":
        listed = module.guessed.get("configured") or [unknown("optimizer")]
        return Native(lambda args, kwargs: listed[0] if len(listed) == 1 else Seq(listed))
    if name in ("log", "log_dict", "print"):
        return Native(lambda args, kwargs: tensors.show(m, tensors.operands_of(args, kwargs)))
    if name == "toggle_optimizer":
        return Native(lambda args, kwargs: _toggle(m, module, args[0] if args else None))
    if name == "untoggle_optimizer":
        return Native(lambda args, kwargs: _untoggle(m, module))
    if name == "freeze":
        return Native(lambda args, kwargs: networks.freeze(m, module, False))
    return MISSING
