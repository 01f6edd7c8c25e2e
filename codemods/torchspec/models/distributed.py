"""The collectives of `torch.distributed.nn`, which keep the graph, in a world of one process."""

from __future__ import annotations

from typing import Any


def all_reduce(tensor: Any, *_: Any, **__: Any) -> Any:
    return tensor.clone()


def all_gather(tensor: Any, *_: Any, **__: Any) -> Any:
    return (tensor.clone(),)


broadcast = reduce = all_reduce
gather = all_gather
