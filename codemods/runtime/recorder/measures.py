"""What is read straight off tensors, on whatever device they are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

_FEW = 16  # elements; in a larger tensor, the norm alone shows a change


def digest(tensors: Sequence[torch.Tensor]) -> float:
    """A number that two runs share where they have the same weights."""
    tensors = [one for one in tensors if one.is_floating_point() or one.is_complex()]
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
