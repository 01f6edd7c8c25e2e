"""Helpers of training frameworks that hand back what they are given."""

from __future__ import annotations

from ...torchspec.models import HANDING_BACK
from ..abstract_values import Instance, Keywords, Seq, Value, unknown
from ..machine import Machine
from .module_tree import as_module


def first(m: Machine, args: list[Value], kwargs: Keywords) -> Value:
    return args[0] if args else next(iter(kwargs.values()), unknown())


def parallel(m: Machine, args: list[Value], kwargs: Keywords) -> Value:
    """DataParallel and its kin act as their network, except in how its state can be named."""
    network = first(m, args, kwargs)
    if type(network) is Instance:
        network.is_wrapped = True
    return as_module(network)


def _each(m: Machine, args: list[Value], kwargs: Keywords) -> Value:
    return Seq(args, "tuple") if len(args) > 1 else first(m, args, kwargs)


METHODS = {**dict.fromkeys(HANDING_BACK, _each), "scale_loss": first}
