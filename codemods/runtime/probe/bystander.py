"""For a run with compilation on: it only counts the steps, and notes the backwards that raise."""

from __future__ import annotations

import functools
import inspect
import os
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch.optim.optimizer import Optimizer, register_optimizer_step_post_hook

from ..recorder.measures import stand_in, tensors_in
from ..recorder.recorder import trouble_of
from .records import Raised

_COMPILER = os.path.join("torch", "_functorch", "")  # it differentiates what it traces
_DONATED = "donated buffers"


def _uncompiled(function: Callable[..., Any]) -> Callable[..., Any]:
    disable = getattr(torch, "_disable_dynamo", None)
    return function if disable is None else disable(function)


class Bystander:
    def __init__(
        self, project_path: Callable[[str], str | None], count: Callable[[int], None]
    ) -> None:
        self._project_path, self._count = functools.lru_cache(None)(project_path), count
        self._backwards: Counter[tuple[str, int]] = Counter()  # by file and line
        self._raised: list[Raised] = []
        self._steps = 0
        self._has_optimizer = False

    def saved(self) -> dict[str, Any]:
        return {"raised": self._raised}

    def install(self) -> None:
        for name in ("backward", "grad"):
            setattr(torch.autograd, name, self._watched(getattr(torch.autograd, name)))
        register_optimizer_step_post_hook(_uncompiled(lambda *_: self._after_step()))
        initialise = Optimizer.__init__

        @functools.wraps(initialise)
        def noted(*args: Any, **kwargs: Any) -> None:
            self._has_optimizer = True
            initialise(*args, **kwargs)

        Optimizer.__init__ = noted  # type: ignore[method-assign]

    def _after_step(self) -> None:
        self._steps += 1
        self._count(self._steps)

    def _caller(self) -> tuple[str, int] | None:
        """The project's line that has called for a backward, unless that is a part of another."""
        frame = sys._getframe(1) if torch._C._current_graph_task_id() == -1 else None
        while frame is not None and _COMPILER not in frame.f_code.co_filename:
            filename = frame.f_code.co_filename
            path = None if filename.startswith("<") else self._project_path(filename)
            if path is not None:
                return path, frame.f_lineno
            frame = frame.f_back
        return None

    def _watched(self, function: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(function)

        @functools.wraps(function)
        def watched(*args: Any, **kwargs: Any) -> Any:
            caller = self._caller()
            if caller is None:
                return function(*args, **kwargs)
            self._backwards[caller] += 1
            result = self._run(function, signature.bind(*args, **kwargs), caller)
            if not self._has_optimizer:
                self._count(sum(self._backwards.values()))
            return result

        return _uncompiled(watched)

    def _run(
        self, function: Callable[..., Any], bound: inspect.BoundArguments, caller: tuple[str, int]
    ) -> Any:
        """It goes on past an error of a graph as the probe does, so that the two runs agree."""
        given, fills_grad = bound.arguments, function.__name__ == "backward"
        try:
            return function(*bound.args, **bound.kwargs)
        except RuntimeError as error:
            is_refused = _DONATED in str(error) and not given.get("create_graph")
            is_refused = is_refused and bool(given.get("retain_graph"))
            trouble = "retain" if is_refused else trouble_of(error)
            turn = self._backwards[caller] - 1
            self._raised.append(Raised(*caller, turn, trouble, str(error)[:400]))
            if trouble == "error":
                raise
        if trouble == "retain":  # the backward that counts on the flag then shows itself
            given["retain_graph"] = False
            return self._run(function, bound, caller)
        roots = tensors_in(given["tensors" if fills_grad else "outputs"])
        return stand_in(roots, tensors_in(given.get("inputs")), fills_grad)
