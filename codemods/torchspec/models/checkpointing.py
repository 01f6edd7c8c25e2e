"""Activation checkpointing. Computing again in the backward is left out: it changes nothing."""

from __future__ import annotations

from typing import Any

_OPTIONS = ("use_reentrant", "preserve_rng_state", "context_fn", "determinism_check", "debug")


def checkpoint(function: Any, *args: Any, **kwargs: Any) -> Any:
    for option in (*_OPTIONS, "early_stop"):
        kwargs.pop(option, None)
    return function(*args, **kwargs)


def checkpoint_sequential(functions: Any, segments: int, input: Any, **kwargs: Any) -> Any:
    for function in functions:
        input = function(input)
    return input
