"""Notes the numbers that the program prints, or hands to a logger or any other fake."""

from __future__ import annotations

import re
import sys
from collections import deque
from collections.abc import Iterator
from typing import Any

import torch

from ..messages import Shown
from ..stage import stage
from .fakes import MARK, Fake
from .state import state, unwatched

_MOST_ENTRIES = 2000
_MOST_VALUES = 64  # of one entry
_NUMBER = re.compile(r"0x[0-9a-f]+|(?<![\w.])(-?(?:\d+(?:\.(\d*))?(?:e([-+]?\d+))?|nan\b|inf\b))")


def show(*args: Any, **kwargs: Any) -> None:
    if state.is_trying or len(state.shown) >= _MOST_ENTRIES:
        return
    with unwatched(), torch.no_grad():
        found = list(_values((args, kwargs), 6))
    if found:
        values = [value for value in found if value is not None]
        is_known = len(values) == len(found)
        entry = values[-_MOST_VALUES:] if is_known else None
        state.shown.append((stage.statement, stage.backwards, entry))


def _values(thing: Any, depth: int) -> Iterator[Shown | None]:
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(thing, (numpy.ndarray, numpy.generic)) and thing.dtype.kind in "fiu":
        thing = torch.tensor(thing.astype(float)) if thing.ndim else thing.item()
    if isinstance(thing, Fake):
        yield None
    elif isinstance(thing, torch.Tensor):
        yield str(thing.dtype), tuple(thing.shape), _summary(thing), 0.0
    elif isinstance(thing, str):
        yield from _printed(thing)
    elif isinstance(thing, (int, float)) and not isinstance(thing, bool):
        yield "", (), [float(max(min(thing, 1e300), -1e300))], 0.0
    elif depth and isinstance(thing, (list, tuple, deque, dict)):
        for part in list(thing.values() if isinstance(thing, dict) else thing)[-_MOST_VALUES:]:
            yield from _values(part, depth - 1)


def _summary(tensor: torch.Tensor) -> list[float]:
    if tensor.is_meta or tensor.layout != torch.strided or not tensor.numel():
        return []
    numbers = (tensor.abs() if tensor.is_complex() else tensor).double().flatten()
    if len(numbers) == 1:
        return [numbers.item()]
    ramp = torch.linspace(1, 2, len(numbers), dtype=torch.float64)  # so that order counts
    return [(numbers.clamp(min=0) @ ramp).item(), (numbers.clamp(max=0) @ ramp).item()]


def _printed(text: str) -> Iterator[Shown | None]:
    if MARK in text:
        yield None
    for number, decimals, exponent in _NUMBER.findall(text):
        if number:
            is_rounded = "." in number or exponent
            last_digit = min(int(exponent or 0) - len(decimals), 300)
            yield "", (), [float(number)], 10.0**last_digit if is_rounded else 0.0
