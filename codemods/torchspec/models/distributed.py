"""The collectives of `torch.distributed.nn` in one process, and when a trainer uses DDP."""

from __future__ import annotations

from typing import Any

import torch

from .primitives import known


def has_several_processes(settings: dict[str, Any]) -> bool:
    """Whether the arguments of a Trainer or a Fabric show them."""
    strategy = known(settings.get("strategy"), None)
    if isinstance(strategy, str) and strategy != "auto":
        return strategy.startswith("ddp")
    counts = [known(settings.get(name), 1) for name in ("devices", "gpus", "num_nodes")]
    counts = [len(count) if isinstance(count, (list, tuple)) else count for count in counts]
    return any(isinstance(count, int) and (count > 1 or count == -1) for count in counts)


def replicate(thing: Any, settings: dict[str, Any]) -> None:
    """The analysis and a rehearsal both take a network and its wrapper for one object."""
    if known(isinstance(thing, torch.nn.Module), False):
        finds_unused = known(settings.get("strategy"), "") == "ddp_find_unused_parameters_true"
        torch.nn.parallel.DistributedDataParallel(thing, find_unused_parameters=finds_unused)


def all_reduce(tensor: Any, *_: Any, **__: Any) -> Any:
    return tensor.clone()


def all_gather(tensor: Any, *_: Any, **__: Any) -> Any:
    return (tensor.clone(),)


broadcast = reduce = all_reduce
gather = all_gather
