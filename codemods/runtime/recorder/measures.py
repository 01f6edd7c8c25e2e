"""What is read straight off tensors, on whatever device they are."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import torch

_TINY = 1e-20
_FEW = 16  # elements; in a larger tensor, the norm alone shows a change


def digest(tensors: Sequence[torch.Tensor]) -> float:
    """A number that two runs share where they have the same weights."""
    tensors = [one for one in tensors if one.is_floating_point() or one.is_complex()]
    tensors = [one for one in tensors if not one.is_meta]
    with torch.no_grad():
        norms = sum(map(float, torch._foreach_norm(tensors))) if tensors else 0.0
        # A norm is blind to signs. This share of a sum is less than the norm, so cannot cancel it.
        sums = sum(one.sum().item().real for one in tensors if one.numel() <= _FEW) / _FEW
    return norms + sums


def leaves_behind(roots: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    pending: list[Any] = [root.grad_fn for root in roots]
    seen = set()
    while pending:
        node = pending.pop()
        if node is not None and node not in seen:
            seen.add(node)
            pending += (parent for parent, _ in node.next_functions)
    return [node.variable for node in seen if type(node).__name__ == "AccumulateGrad"]


def tensors_in(given: Any) -> list[torch.Tensor]:
    if isinstance(given, torch.Tensor):
        return [given]
    listed = given.values() if isinstance(given, dict) else given
    if not isinstance(listed, Iterable):
        return []
    return [one for one in listed if isinstance(one, torch.Tensor)]


def stand_in(roots: list[torch.Tensor], inputs: list[torch.Tensor], fills_grad: bool) -> Any:
    """Gradients for a backward that failed, so that the run can go on.

    Only the steps that follow a backward show which parameters it was meant to train.
    """
    if not fills_grad:
        return tuple(torch.zeros_like(one) for one in inputs)
    for tensor in inputs or leaves_behind(roots):
        if tensor.is_leaf and (tensor.grad is None or not tensor.grad.is_sparse):
            # Not quite zero, or it would be taken for the work of `zero_grad`.
            tiny = torch.full_like(tensor, max(_TINY, torch.finfo(tensor.dtype).tiny))
            tensor.grad = tiny if tensor.grad is None else tensor.grad.detach() + tiny
    return None
