"""Helpers of training frameworks that hand back what they are given."""

from __future__ import annotations

from ...torchspec.models import HANDING_BACK
from ..machine import Machine
from ..values import Keywords, Seq, Value, unknown


def first(m: Machine, args: list[Value], kwargs: Keywords) -> Value:
    return args[0] if args else next(iter(kwargs.values()), unknown())


def _each(m: Machine, args: list[Value], kwargs: Keywords) -> Value:
    return Seq(args, "tuple") if len(args) > 1 else first(m, args, kwargs)


METHODS = {**dict.fromkeys(HANDING_BACK, _each), "scale_loss": first}
