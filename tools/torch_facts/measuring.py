"""Runs one call, and its backward for each input in turn, and says what happened."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from codemods.torchspec.table import OWN, PARTNERS, WEIGHTS, Facts

from .subjects import Arguments, Ready, Subject


def tensors_in(value: Any) -> list[Tensor]:
    return [leaf for leaf in _leaves(value) if isinstance(leaf, Tensor)]


def _leaves(value: Any) -> Iterator[Any]:
    if _is_sequence(value):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) and not isinstance(value, torch.Size)


def _map(change: Callable[[Tensor], Tensor], value: Any) -> Any:
    if isinstance(value, Tensor):
        return change(value)
    return type(value)(_map(change, item) for item in value) if tensors_in(value) else value


def _copy(tensor: Tensor) -> Tensor:
    return tensor.detach().clone(memory_format=torch.contiguous_format)


def copies(arguments: Arguments) -> Arguments:
    return {name: _map(_copy, value) for name, value in arguments.items()}


def _is_continuous(tensor: Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def _storage(tensor: Tensor) -> int:
    return int(tensor.untyped_storage()._cdata) if tensor.layout is torch.strided else id(tensor)


def measure(subject: Subject, arguments: Arguments) -> Facts | None:
    """None if torch rejects the call even without autograd."""
    try:
        torch.default_generator.manual_seed(0)
        given = copies(arguments)
        ready = subject.prepare(given)
        for weights in ready.weights:
            weights.requires_grad_(False)
        facts, result = _without_autograd(ready, given)
    except Exception:
        return None
    if result is NotImplemented:
        return None
    saves, ignores, refuses = {}, [], []
    nodes: list[str] = []
    tracked: set[int] = set()
    inputs = [name for name, value in given.items() if any(map(_is_continuous, tensors_in(value)))]
    for name in [*inputs, *[WEIGHTS] * facts.weights] if tensors_in(result) or facts.writes else []:
        run = None
        try:
            run = _Run(ready, arguments, name)
            if not run.backward():
                ignores.append(name)
                continue
            saves[name] = run.saved()
            if name in saves[name] and len(run.leaves) > 1:
                saves[name] = _saved_for_one(ready, arguments, name, saves[name])
        except Exception as error:
            if run is None or "not implemented" in str(error):
                refuses.append(name)
                continue
            saves[name] = [name]  # it has a derivative, though not for a gradient of all ones
        nodes = nodes or run.nodes()
        tracked |= run.tracked
    if not (tensors_in(result) or facts.writes):
        refuses = [name for name in inputs if _is_refused(ready, arguments, name)]
    return facts._replace(
        saves=saves,
        result=_kind(result, iter(range(1 << 30)), tracked),
        ignores=ignores,
        refuses=refuses,
        nodes=tuple(nodes),
        scalar=facts.scalar and _stays_scalar(ready, given),
        elementwise=_is_elementwise(ready, given, result),
    )


def _without_autograd(ready: Ready, given: Arguments) -> tuple[Facts, Any]:
    def versions() -> dict[str, list[int]]:
        return {name: [t._version for t in tensors_in(value)] for name, value in given.items()}

    before, state = versions(), torch.get_rng_state()
    result = ready.call(given)
    shared = {_storage(tensor) for tensor in tensors_in(result)}
    views = [k for k, v in given.items() if not shared.isdisjoint(map(_storage, tensors_in(v)))]
    facts = Facts(
        fields=getattr(result, "_fields", None) or getattr(result, "__match_args__", ()),
        views=views[0] if views else "",
        same=bool(views) and result is given[views[0]],
        writes=[name for name, after in versions().items() if after != before[name]],
        draws=not torch.equal(state, torch.get_rng_state()),
        scalar=isinstance(result, Tensor) and result.ndim == 0,
        weights=bool(ready.weights),
    )
    return facts, result


def _kind(result: Any, positions: Iterator[int], tracked: set[int]) -> Any:
    if isinstance(result, Tensor):
        if next(positions) in tracked:
            return "graph"
        return "float" if _is_continuous(result) else "integer"
    if _is_sequence(result) and tensors_in(result):
        return [_kind(item, positions, tracked) for item in result]
    return "none" if result is None else "number" if isinstance(result, int | float) else "other"


def _stays_scalar(ready: Ready, given: Arguments) -> bool:
    """A determinant is one number for a matrix, and several for a batch of them."""
    batch = {name: _map(lambda t: torch.stack([t, t]), value) for name, value in given.items()}
    try:
        return bool(ready.call(batch).ndim == 0)
    except Exception:
        return True


def _is_elementwise(ready: Ready, given: Arguments, result: Any) -> bool:
    try:
        shapes = [tensor.shape for tensor in tensors_in(list(given.values()))]
        if not shapes or result.shape != torch.broadcast_shapes(*shapes):  # type: ignore[no-untyped-call]
            return False
        single = {k: _map(lambda t: t.flatten()[0].clone(), v) for k, v in given.items()}
        return bool(ready.call(single).ndim == 0)
    except Exception:
        return False


def _is_refused(ready: Ready, arguments: Arguments, name: str) -> bool:
    try:
        _Run(ready, arguments, name)
    except Exception:
        return True
    return False


def _saved_for_one(
    ready: Ready, arguments: Arguments, name: str, saved: list[str | int]
) -> list[str | int]:
    """A product over a list saves each tensor only for the gradients of the others."""
    if name == WEIGHTS:
        return saved
    run = _Run(ready, arguments, name, only_first=True)
    if not run.backward() or _storage(tensors_in(run.given[name])[0]) in run.unpacked:
        return saved
    return [PARTNERS if one == name else one for one in saved]


class _Run:
    """The call with one parameter requiring grad. That is no leaf, so that it can be written."""

    def __init__(
        self, ready: Ready, arguments: Arguments, name: str, only_first: bool = False
    ) -> None:
        self.ready, self.given = ready, copies(arguments)
        self.leaves: list[Tensor] = list(ready.weights) if name == WEIGHTS else []
        self.unpacked: dict[int, Tensor] = {}  # holding them keeps their addresses apart
        for weights in ready.weights:
            weights.requires_grad_(name == WEIGHTS)
        self._inputs: set[Any] = set()
        self._only_first = only_first
        if name != WEIGHTS:
            self.given[name] = _map(self._track, self.given[name])
        with torch.autograd.graph.saved_tensors_hooks(Tensor.detach, self._unpack):
            result = ready.call(self.given)
        self.results = tensors_in(self.given.get("input") if result is None else result)
        self.tracked = {k for k, tensor in enumerate(self.results) if tensor.requires_grad}

    def _track(self, tensor: Tensor) -> Tensor:
        if not _is_continuous(tensor) or (self._only_first and self.leaves):
            return tensor
        self.leaves.append(tensor.requires_grad_())
        tensor = tensor.clone()
        self._inputs.add(tensor.grad_fn)
        return tensor

    def _unpack(self, tensor: Tensor) -> Tensor:
        self.unpacked[_storage(tensor)] = tensor
        return tensor

    def backward(self) -> bool:
        """Whether a gradient arrived."""
        roots = [self.results[position] for position in sorted(self.tracked)]
        seeds = [torch.ones_like(root) for root in roots]
        found = torch.autograd.grad(roots, self.leaves, seeds, allow_unused=True) if roots else ()
        return any(gradient is not None for gradient in found)

    def saved(self) -> list[str | int]:
        """What the backward has read. A tensor that was written counts as the result."""
        holders: dict[int, str | int] = {_storage(one): WEIGHTS for one in self.ready.weights}
        for name, value in self.given.items():
            holders.update((_storage(tensor), name) for tensor in tensors_in(value))
        for position, tensor in reversed(list(enumerate(self.results))):
            holders[_storage(tensor)] = position
        found = sorted({holders[key] for key in self.unpacked if key in holders}, key=str)
        try:
            self.backward()
        except RuntimeError:
            return found or [OWN]
        return []

    def nodes(self) -> list[str]:
        pending: list[Any] = [self.results[min(self.tracked)].grad_fn]
        seen = []
        for node in pending:
            if node is not None and node not in self._inputs and node not in seen:
                seen.append(node)
                pending += [parent for parent, _ in node.next_functions]
        types = (re.sub(r"Backward(s|\d*)$", "", type(node).__name__) for node in seen)
        return [name for name in dict.fromkeys(types) if name != "AccumulateGrad"][::-1]
