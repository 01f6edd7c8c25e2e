"""Records a graph that a library stores on a module, as pruning and `weight_norm` do.

Found only when a layer reads it, it would seem to be state that the first iteration built.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from ..recorder.measures import leaves_behind
from ..recorder.nodes import Graphs
from .flow import OpenFrame, Thread
from .kinds import KINDS, NETWORK, TENSOR


def watch_attributes(graphs: Graphs, thread: Thread, is_in_backward: Callable[[], bool]) -> None:
    store = torch.nn.Module.__setattr__

    @functools.wraps(store)
    def watched(module: Any, name: str, value: Any) -> None:
        store(module, name, value)
        if KINDS[type(value)] == TENSOR and value.grad_fn is not None and not is_in_backward():
            try:
                _record(graphs, thread.frame, value)
            except Exception as error:
                graphs.logbook.note_failure(thread.frame.statement, error)

    torch.nn.Module.__setattr__ = watched  # type: ignore[method-assign, assignment]


def _record(graphs: Graphs, frame: OpenFrame, value: torch.Tensor) -> None:
    is_library_call = bool(frame.calls) and KINDS[type(frame.calls[-1].callee)] != NETWORK
    if is_library_call and frame.calls[-1].driver is None and graphs.known(value) is None:
        site, level = frame.place()
        graphs.find(value, site, level)
        # That call sets the parameters up, so no repair may repeat it: it would prune again.
        for leaf in leaves_behind([value]):
            graphs.as_leaf(leaf, site)[1].made = site, level
