"""DistributedDataParallel, for a rehearsal: one rank, which tells when others would drift away.

The analysis reads the same off its trace, in `autograd/replicas.py`.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import torch

from .primitives import known, may_require_grad, report

_DRIFT = "DistributedDataParallel does not all-reduce this gradient, so the ranks drift apart"


class DistributedDataParallel(torch.nn.Module):
    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        """The network stands for its wrapper, also for a subclass with arguments of its own."""
        given = [*args, *kwargs.values()]
        networks = [one for one in given if known(isinstance(one, torch.nn.Module), False)]
        if not networks:
            return kwargs.get("module", given[0])
        _watch(networks[0])
        return networks[0]


def _watch(module: Any) -> None:
    parameters = [one for one in module.parameters() if may_require_grad(one)]
    # Empty until a forward pass is seen: a trainer may prepare each backward by itself.
    awaited: dict[int, bool] = {}

    def prepare(*_: Any) -> None:
        if torch.is_grad_enabled():
            awaited.update(dict.fromkeys(range(len(parameters)), True))

    def receive(index: int, gradient: Any) -> None:
        if awaited:
            if not awaited[index]:
                report(_DRIFT)
            awaited[index] = False

    module.register_forward_pre_hook(prepare)
    for index, parameter in enumerate(parameters):
        parameter.register_hook(partial(receive, index))
