"""`torch.compile`, for a rehearsal: the results of one call share a node, which a backward frees.

The analysis marks such calls in its trace instead, as it must tell where the compiler gives up.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import torch

from .primitives import known, may_require_grad


def _attached(results: Any) -> list[Any]:
    if known(isinstance(results, dict), False):
        return _attached(list(results.values()))
    if known(isinstance(results, (list, tuple)), False):
        return [tensor for part in results for tensor in _attached(part)]
    return [results] if may_require_grad(results) else []


def _tied(results: Any, made: list[Any], knot: Any) -> Any:
    if type(results) is dict:
        return {key: _tied(part, made, knot) for key, part in results.items()}
    if type(results) is tuple or type(results) is list:
        return type(results)([_tied(part, made, knot) for part in results])
    if known(isinstance(results, tuple), False) and hasattr(results, "_make"):
        return results._make([_tied(part, made, knot) for part in results])
    return results + knot if any(results is tensor for tensor in made) else results


def _as_one_node(module: Any, args: Any, results: Any) -> Any:
    given = _attached(args)
    made = [one for one in _attached(results) if not any(one is other for other in given)]
    if len(made) < 2 or not torch.is_grad_enabled():
        return results
    # Zero, from a node that saves a tensor.
    return _tied(results, made, torch.zeros((), requires_grad=True).sin())


def compile(model: Any = None, **options: Any) -> Any:
    if model is None:
        return partial(compile, **options)
    if options.get("disable") is True or known(options.get("backend"), "") == "eager":
        return model
    if known(isinstance(model, torch.nn.Module), False):
        model.register_forward_hook(_as_one_node)
        return model
    if known(model, None) is None or isinstance(model, type):
        return model

    def compiled(*args: Any, **kwargs: Any) -> Any:
        return _as_one_node(None, args, model(*args, **kwargs))

    return compiled
