"""Notes the calls of compiled code and of DistributedDataParallel, which a graph does not show."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook
from torch.nn.parallel import DistributedDataParallel

from ..recorder.nodes import Graphs
from .flow import Thread


class Wrappers:
    """Compilation is off, so `torch.compile` gives back the very thing that it was given."""

    def __init__(self, graphs: Graphs, thread: Thread, is_in_backward: Callable[[], bool]) -> None:
        self._graphs, self._logbook = graphs, graphs.logbook
        self._thread, self._is_in_backward = thread, is_in_backward
        self.compiles = False  # the program has asked for it
        self._has_hooks = False
        # Each compiled module, with the first row of its latest call.
        self._modules: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        self._replicas: weakref.WeakSet[Any] = weakref.WeakSet()

    def install(self) -> None:
        plain_compile, plain_forward = torch.compile, DistributedDataParallel.forward

        @functools.wraps(plain_compile)
        def compile(model: Any = None, **options: Any) -> Any:
            if model is None:
                return functools.partial(compile, **options)
            result = plain_compile(model, **options)
            return result if options.get("disable") else self._watched(result)

        @functools.wraps(plain_forward)
        def forward(replica: Any, *args: Any, **kwargs: Any) -> Any:
            if torch.is_grad_enabled():
                self._note_forward(replica)
            return plain_forward(replica, *args, **kwargs)  # type: ignore[no-untyped-call]

        torch.compile = compile
        DistributedDataParallel.forward = forward  # type: ignore[method-assign, assignment]

    def _watched(self, target: Any) -> Any:
        self.compiles = True
        if isinstance(target, type):
            return target
        if isinstance(target, torch.nn.Module):
            if not self._has_hooks:  # global ones, as a module's own are copied and saved with it
                self._has_hooks = True
                register_module_forward_pre_hook(self._enter)
                register_module_forward_hook(self._leave)
            self._modules[target] = 0
            return target

        @functools.wraps(target)
        def watched(*args: Any, **kwargs: Any) -> Any:
            first = len(self._logbook.rows)
            result = target(*args, **kwargs)
            self._note_call(first)
            return result

        return watched

    def _enter(self, module: Any, *_: Any) -> None:
        if isinstance(module, Hashable) and module in self._modules:
            self._modules[module] = len(self._logbook.rows)

    def _leave(self, module: Any, *_: Any) -> None:
        if isinstance(module, Hashable) and module in self._modules:
            self._note_call(self._modules[module])

    def _note_call(self, first: int) -> None:
        if torch.is_grad_enabled() and not self._is_in_backward():
            self._logbook.event("compiled", *self._thread.frame.place(), first=first)

    def _note_forward(self, replica: Any) -> None:
        site, level = self._thread.frame.place()
        facts: dict[str, Any] = {"network": id(replica)}
        if replica not in self._replicas:
            self._replicas.add(replica)
            trained = (one for one in replica.parameters() if one.requires_grad)
            facts["leaves"] = [self._graphs.as_leaf(one, site)[1].number for one in trained]
            facts["allows_unused"] = bool(replica.find_unused_parameters or replica.static_graph)
        self._logbook.event("replica", site, level, **facts)
