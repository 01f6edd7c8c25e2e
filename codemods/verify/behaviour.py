"""How a patched program trained under real torch, for telling repairs apart."""

from __future__ import annotations

from dataclasses import dataclass

from ..core.faults import Span
from ..live.history import History
from ..runtime.rehearsal.messages import Shown
from .checks.comparison import same
from .checks.shown import agree

# Two repairs may add the same gradients in another order, which Adam magnifies.
_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Behaviour:
    losses: tuple[float, ...]  # of each backward
    weights: tuple[float, ...]  # a digest after each step
    shown: tuple[list[Shown] | None, ...]  # what was printed or logged
    # Statements of the patched text in which a difference, a ratio or a distance met two tensors
    # with equal values, one of them with a graph, every time that they ran.
    cancelled: frozenset[Span]

    @classmethod
    def of(cls, history: History) -> Behaviour | None:
        """None where the run had no real numbers."""
        seen = history.observations
        if seen is None or not seen["has_numbers"]:
            return None
        return cls(
            tuple(backward.loss for backward in history.backwards),
            tuple(step.weights for step in history.steps),
            tuple(values for _, _, values in seen["shown"]),
            frozenset(Span(*site) for site in seen["cancelled"]),
        )

    def trains_like(self, other: Behaviour) -> bool:
        mine, theirs = (*self.losses, *self.weights), (*other.losses, *other.weights)
        return len(mine) == len(theirs) and all(
            same(one, another, _TOLERANCE) for one, another in zip(mine, theirs, strict=True)
        )

    def like(self, other: Behaviour) -> bool:
        """Whether both train alike and show the same numbers."""
        is_as_long = len(self.shown) == len(other.shown)
        return self.trains_like(other) and is_as_long and all(map(agree, self.shown, other.shown))
