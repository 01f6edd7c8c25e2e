"""Helpers of training frameworks that hand back what they are given."""

from __future__ import annotations

from collections.abc import Callable

from ..machine import Machine
from ..values import Context, Keywords, Seq, Value, unknown

Handler = Callable[[Machine, list[Value], Keywords], Value]


def first(m: Machine, args: list[Value], kwargs: Keywords) -> Value:
    return args[0] if args else next(iter(kwargs.values()), unknown())


def each(m: Machine, args: list[Value], kwargs: Keywords) -> Value:
    return args[0] if len(args) == 1 else Seq(args, "tuple") if args else unknown()


def scaled_loss(m: Machine, args: list[Value], kwargs: Keywords) -> Context:
    return Context(lambda: first(m, args, kwargs), lambda: None)


# Methods of GradScaler, Accelerate, Fabric and Apex, which are often reached as unknown things.
METHODS: dict[str, Handler] = {
    "scale": first,
    "scale_loss": scaled_loss,
    "prepare": each,
    "setup": each,
    "setup_optimizers": each,
    "setup_dataloaders": each,
    "setup_module": first,
    "prepare_model": first,
    "prepare_optimizer": first,
    "unwrap_model": first,
    "to_device": first,
}
