"""How places and weights are named to the user."""

from __future__ import annotations

from collections.abc import Iterable

from ..autograd.trace import Weights
from ..core.faults import Place


def names_of(weights: Iterable[Weights]) -> tuple[str, ...]:
    """The networks that these weights belong to: `net`, and not each of its layers."""
    return tuple(sorted({w.name or "a layer" for w in weights if not w.made_leaf_at}))


def visible(place: Place) -> Place:
    """The place itself, or where a file last had control if it lies in the driver."""
    stack = place.stack
    span = place.span
    while not span.is_in_file and stack:
        span, stack = stack[-1].span, stack[:-1]
    return place if not span.is_in_file else Place(span, stack)
