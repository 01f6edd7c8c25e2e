"""Mixed precision, in torch and in Apex. Scaling and unscaling cancel, so both are only noted."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any

from .primitives import known, note_scaling


class GradScaler:
    def __init__(self, *_: Any, **settings: Any) -> None:
        self._enabled = settings.get("enabled", True)

    def scale(self, outputs: Any) -> Any:
        if known(self._enabled, True) is not False:
            note_scaling(False)
        return outputs

    def unscale_(self, optimizer: Any) -> None:
        note_scaling(True)

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        return optimizer.step(*args, **kwargs)


def initialize(models: Any, optimizers: Any = (), *_: Any, **__: Any) -> Any:
    return (models, optimizers) if optimizers else models


def scale_loss(loss: Any, *_: Any, **__: Any) -> Any:
    return nullcontext(loss)
