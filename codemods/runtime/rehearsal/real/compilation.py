"""Keeps torch from loading its compiler, which takes seconds, only to tell it to stay away."""

from __future__ import annotations

import contextlib
import sys
import types
from typing import Any

import torch


def _disable(function: Any = None, *_: Any, **__: Any) -> Any:
    return _disable if function is None else function


def leave_out_compiler() -> None:
    """Nothing is compiled in a rehearsal, so what an optimizer asks of dynamo has no effect."""
    if "torch._dynamo" not in sys.modules:
        absent = sys.modules["torch._dynamo"] = types.ModuleType("torch._dynamo")
        vars(absent).update(
            disable=_disable,
            graph_break=lambda *_, **__: None,
            is_compiling=lambda: False,
            compiled_autograd=types.SimpleNamespace(_disable=contextlib.nullcontext),
        )
        vars(torch)["_dynamo"] = absent
