"""The gradient ledger: which backwards each parameter's `.grad` held, and which steps used it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from .trace import Backward, Step, Weights, Zero


@dataclass(eq=False, slots=True)
class Gradient:
    """One parameter's `.grad`, from when it is made until it is cleared."""

    backwards: list[Backward] = field(default_factory=list)  # none, where it is filled with zeros
    steps: list[Step] = field(default_factory=list)
    cleared_by: Zero | None = None

    def used_by(self, step: Step) -> list[Backward]:
        """The backwards that it held when one of its steps used it."""
        return [backward for backward in self.backwards if backward.time < step.time]


class Ledger:
    def __init__(self) -> None:
        self.history: dict[Weights, list[Gradient]] = {}  # of each parameter that ever had one
        self.current: dict[Weights, Gradient] = {}  # of those whose `.grad` is not None

    def accumulate(self, backward: Backward, parameters: Iterable[Weights]) -> None:
        for parameter in parameters:
            gradient = self.current.get(parameter) or self._open(parameter)
            gradient.backwards.append(backward)

    def use(self, step: Step) -> list[Weights]:
        """The parameters of this step that have a gradient. An optimizer skips the others."""
        parameters = list(filter(step.optimizer.covers, self.current))
        for parameter in parameters:
            self.current[parameter].steps.append(step)
        return parameters

    def clear(self, zero: Zero) -> None:
        for parameter in list(filter(zero.optimizer.covers, self.current)):
            self.current.pop(parameter).cleared_by = zero
            if not zero.to_none:
                self._open(parameter)

    def _open(self, parameter: Weights) -> Gradient:
        gradient = self.current[parameter] = Gradient()
        self.history.setdefault(parameter, []).append(gradient)
        return gradient
