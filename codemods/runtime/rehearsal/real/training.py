"""Hands backwards, steps and updates by hand to the recorder."""

from __future__ import annotations

import inspect
import itertools
import random
import sys
import weakref
import zlib
from collections.abc import Callable
from typing import Any

import torch

from ...recorder.measures import stand_in, tensors_in
from ..messages import Site
from ..stage import stage
from .forwards import FarEnough
from .state import MOST_WORK, leave, state, unwatched

_SIGNATURES = {
    function: inspect.signature(function)
    for function in (torch.Tensor.backward, torch.autograd.backward, torch.autograd.grad)
}
_PASSES = 8  # a run has at least as much work as so many times that before its first backward
BACKWARDS = frozenset(_SIGNATURES)
_leaves: dict[int, Any] = {}  # weakly, by the address of their storage


def mark() -> None:
    with unwatched():
        drawn = tuple(torch.get_rng_state().view(torch.int64).tolist())
    chance = hash((drawn, random.getstate()[1]))
    if "numpy.random" in sys.modules:
        _, key, position, *_ = sys.modules["numpy.random"].get_state()
        chance = hash((chance, zlib.crc32(key), position))
    state.marks.append((chance, state.course))


def backward(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    if state.is_trying:
        raise FarEnough
    bound = _SIGNATURES[function].bind(*args, **kwargs)
    given, fills_grad = bound.arguments, function is not torch.autograd.grad
    if inspect.isgenerator(given.get("inputs")):  # it is read twice
        given["inputs"] = tuple(given["inputs"])
    roots = tensors_in(next(iter(given.values())))
    inputs = None if given.get("inputs") is None else tensors_in(given["inputs"])
    flags = {name: given.get(name) for name in ("retain_graph", "create_graph")}
    place = stage.statement, stage.call_site
    stage.grads_read.clear()
    mark()
    if state.misfits:
        leave("the shape of its data")
    if not stage.backwards and state.work > MOST_WORK / _PASSES:
        state.outgrow()
    with stage.backward(roots, inputs, fills_grad=fills_grad, **flags) as failed:
        for leaf, tensor in stage.recorder.graphs.in_use():
            if tensor.layout == torch.strided:
                _leaves[_address(tensor)] = leaf.tensor
        try:
            return function(*bound.args, **bound.kwargs)
        except RuntimeError as error:
            if failed(error) == "error":
                raise
            return stand_in(roots, inputs or [], fills_grad)
        finally:
            stage.statement, stage.call_site = place  # a hook of the program's may have run


def step_on_meta(optimizer: Any, closure: Any = None) -> Any:
    """Only writes to the parameters, as the arithmetic is slow there and gives no numbers."""
    with torch.enable_grad():
        loss = closure and closure()
    with unwatched(), torch.no_grad():
        for group in optimizer.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    parameter.zero_()
    return loss


def before_step(optimizer: Any, args: Any, kwargs: Any) -> Any:
    state.is_stepping = True
    closure = kwargs.get("closure", args[-1])
    if not isinstance(optimizer, torch.optim.LBFGS) or not callable(closure):
        return None
    site, calls = stage.call_site, itertools.count()

    def evaluate() -> Any:
        if next(calls):  # it has moved the weights since, by the last gradient
            _note_step(site, optimizer)
        return closure()

    return (optimizer, evaluate), {}


def after_step(optimizer: Any, *_: Any) -> None:
    state.is_stepping = False
    _note_step(stage.call_site, optimizer)


def _note_step(site: Site, optimizer: Any) -> None:
    state.steps += 1
    parameters = [one for group in optimizer.param_groups for one in group["params"]]
    with unwatched():
        stage.stepped(site, optimizer, parameters, flat=_flat(parameters))


def clipped(parameters: list[torch.Tensor], is_spent: bool) -> None:
    with unwatched():
        stage.clipped(parameters, is_spent)


def _flat(parameters: list[torch.Tensor]) -> list[int]:
    """The positions of those whose gradient is exactly zero."""
    gradients = enumerate(() if state.is_meta else (one.grad for one in parameters))
    return [k for k, grad in gradients if not (grad is None or grad.is_sparse or grad.any())]


def _address(tensor: torch.Tensor) -> int:
    address: int = tensor.untyped_storage()._cdata
    return address


def note_write(tensor: torch.Tensor) -> None:
    """A write to a leaf, also through `.data` or a view, is an update by hand."""
    if state.is_stepping or tensor.layout != torch.strided:
        return
    is_leaf = tensor.requires_grad and tensor._base is None and tensor.is_leaf
    leaf = tensor if is_leaf else _leaves.get(_address(tensor), lambda: None)()
    if leaf is not None and (is_leaf or _address(leaf) == _address(tensor)):
        stage.written(leaf)


_givers: dict[int, Any] = {}  # the leaf that each gradient was read from, weakly, by its `id`


def note_read(leaf: torch.Tensor, gradient: torch.Tensor | None) -> None:
    stage.grads_read.add(id(leaf))
    if gradient is not None:
        _givers[id(gradient)] = weakref.ref(leaf)


def note_given(taker: torch.Tensor, gradient: torch.Tensor | None) -> None:
    giver = _givers.get(id(gradient), lambda: None)()
    if giver is not None and giver.is_leaf and giver.grad is gradient:
        stage.share_gradient(giver, taker)
